"""From an extract to the rows that the unit holds."""
