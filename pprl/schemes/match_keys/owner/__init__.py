"""An owner's rows in the clear: their pieces, their unique match-keys, and the owner's own duplicates."""
