"""What an owner needs under every scheme: extracts, keys, handles and padding. The unit may import none of it."""
