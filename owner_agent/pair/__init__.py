"""`pprl pair`: a linkage between two owners, one of whom runs the unit."""
