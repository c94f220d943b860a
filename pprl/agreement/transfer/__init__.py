"""Calls and uploads, as both ends of the wire see them."""
