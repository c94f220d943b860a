"""Internal. Synthetic data, evaluation and reports."""
