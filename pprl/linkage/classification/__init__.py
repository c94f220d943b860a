"""From probabilities to thresholds, and to match, possible match or non-match."""
