"""What an owner needs under every scheme: keys, handles and padding. The unit may import none of it."""
