"""A trial run on whole filters, and the baselines in the clear."""
