"""Internal. The schema, and keyed Bloom filters made from clean values."""
