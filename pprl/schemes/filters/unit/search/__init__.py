"""Find each record's most similar filters, among all pairs or in LSH tables."""
