"""The researcher's client: `pprl-researcher`, and the class `Researcher`. Every module below is private."""

from researcher.researcher import Researcher

__all__ = ["Researcher"]
