"""The ways in which records can be linked without names. Each scheme has a folder, and `interface` joins them."""
