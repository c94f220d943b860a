"""What an owner does to make whole filters. The unit may import none of it."""
