"""Stubs that `make stubs` generates from `protos/`."""
