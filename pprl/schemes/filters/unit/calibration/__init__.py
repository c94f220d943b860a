"""From the scores of whole filters to probabilities, without labels."""
