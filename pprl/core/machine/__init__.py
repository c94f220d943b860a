"""What this machine offers: its compiler, its vector instructions, its memory and any Dask cluster."""
