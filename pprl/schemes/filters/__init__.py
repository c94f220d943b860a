"""Whole Bloom filters, as the standard, fields and hardened profiles send them."""
