"""A trial run under the mutual profile."""
