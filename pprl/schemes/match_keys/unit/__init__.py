"""The unit's join of equal tags."""
