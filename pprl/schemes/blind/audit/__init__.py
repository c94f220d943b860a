"""The privacy audit of the blind profile, which attacks the graph of candidate pairs."""
