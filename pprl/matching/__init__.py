"""Internal. From filters to clusters, without a key or a field value."""
