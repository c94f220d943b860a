"""Attacks on whole filters, run on an owner's own file under a throwaway key and scored against the truth."""
