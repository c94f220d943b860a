"""Link again after a small change, comparing only what changed."""
