"""What the unit does under the blind profile."""
