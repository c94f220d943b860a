"""What the unit does under the mutual profile."""
