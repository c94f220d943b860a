"""The owner's pages, which `pprl-owner ui` serves."""
