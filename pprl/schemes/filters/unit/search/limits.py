"""How many partners the kernel lists, and when it compares every pair."""

# How many best partners each record lists.
PARTNERS = 10
"""The best partners that each record lists.

The best by Dice need not be the best by score, and the runners-up show how non-matches score.
"""
PARTNERS_IN_LSH = 4
"""The partners listed under LSH. Buckets have dropped most strangers already, and large files' lists take memory."""
PARTNERS_WITH_DUPLICATES = 20
"""The partners listed where a file has duplicates, so that a record may have many matches."""
LONGER_LISTS = 2
"""Where records have several filters, lists are this many times as long, to reach past one record's filters."""

ALWAYS_EXHAUSTIVE = 2_000_000_000
"""The kernel compares this many pairs in about a second, so nothing is gained by blocking them."""
