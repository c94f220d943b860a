"""A trial run under the blind profile."""
