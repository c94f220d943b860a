"""`pprl-researcher ui`."""
