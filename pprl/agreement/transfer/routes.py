"""The order in which the owners take their turns on each other's rows."""

from collections.abc import Sequence


def route_of(sender: str, owners: Sequence[str]) -> list[str]:
    """The sender, and then every other owner, once round the ring that the manifest's order makes.

    In a ring, no owner is handed two senders' rows under the same keys, so none can compare them.
    """
    place = owners.index(sender)
    return [*owners[place:], *owners[:place]]
