"""What the unit does with whole filters."""
