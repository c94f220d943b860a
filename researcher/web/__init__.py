"""The researcher's pages, which `pprl-researcher ui` serves."""
