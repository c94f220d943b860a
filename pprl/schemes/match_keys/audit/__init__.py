"""Graph matching on the candidate pairs that a unit sees under match-keys."""
