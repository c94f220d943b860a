"""The data owner's agent: `pprl-owner`."""
