"""Scripts that run in their own environments. Each prints one line of JSON."""
