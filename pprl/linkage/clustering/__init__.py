"""From scored pairs to one cluster for each person."""
