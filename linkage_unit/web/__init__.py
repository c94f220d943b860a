"""`pprl-unit ui`."""
