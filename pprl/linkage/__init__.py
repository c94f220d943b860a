"""What every scheme shares once pairs are scored: thresholds, clusters, review, the summary, and the IDs."""
