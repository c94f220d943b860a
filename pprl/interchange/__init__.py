"""Filters to and from clkhash and anonlink."""
