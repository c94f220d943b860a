"""From scores to probabilities, and to match, possible match or non-match."""
