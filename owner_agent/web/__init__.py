"""`pprl-owner ui`."""
