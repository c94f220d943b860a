"""The operator's pages, which `pprl-unit ui` serves."""
