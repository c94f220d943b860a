"""Attacks on whole filters, run on an owner's own file under a throwaway secret and scored against the truth."""
