"""Candidate generation: which pairs of records are worth comparing."""
