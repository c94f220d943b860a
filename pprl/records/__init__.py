"""Internal. Read a table, map its columns, and clean its values."""
