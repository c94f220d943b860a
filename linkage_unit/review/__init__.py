"""A clerical sample: drawing it, handing it out, and taking the verdicts back."""
