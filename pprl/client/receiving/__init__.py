"""Fetch and open what the owners released to a study, for its researcher or for the owner who is its recipient."""
