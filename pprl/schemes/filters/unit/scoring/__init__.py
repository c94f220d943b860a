"""From the comparison of two records to one score between 0 and 1."""
