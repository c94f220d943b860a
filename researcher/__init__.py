"""The researcher's client: `pprl-researcher`."""
