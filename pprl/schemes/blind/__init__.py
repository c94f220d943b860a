"""The default scheme: masked entries, which the unit can compare only where two records share a rare match-key."""
