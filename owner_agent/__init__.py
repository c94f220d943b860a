"""The data owner's agent: `pprl-owner`, and the class `Owner`. Every module below is private."""

from owner_agent.owner import Owner

__all__ = ["Owner"]
