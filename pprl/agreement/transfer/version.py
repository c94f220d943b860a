"""The version of the protocol, which every call and every parcel states."""

from collections.abc import Mapping

from pprl.core.errors import InputError

PROTOCOL_VERSION = 3
"""The parties of a project upgrade together, so the unit and a party must state the same version to each other."""

PROTOCOL_HEADER = "pprl-protocol"
"""The metadata in which every call, and the end of every answer, gives its sender's `PROTOCOL_VERSION`."""

NOT_STATED = 0
"""The version of a sender that states none, which is earlier than any other."""

_MOST_DIGITS = 4


def version_in(metadata: Mapping[str, object]) -> int:
    """The version that the metadata of a call or an answer states."""
    stated = str(metadata.get(PROTOCOL_HEADER, NOT_STATED))
    if not (stated.isdecimal() and len(stated) <= _MOST_DIGITS):
        raise InputError(f"The metadata entry {PROTOCOL_HEADER} must hold the protocol's version, a whole number.")
    return int(stated)


def check_same_version(party: str, *, at_party: int, at_unit: int) -> None:
    """Refuse to go on under two versions of the protocol."""
    if at_party != at_unit:
        raise InputError(describe_mismatch(party, at_party=at_party, at_unit=at_unit))


def describe_mismatch(party: str, *, at_party: int, at_unit: int) -> str:
    """Says that the unit and this party are on different versions, and who must upgrade."""
    behind = party if at_party < at_unit else "the unit's operator"
    return (
        f"The linkage unit is on {_in_words(at_unit)} of the protocol, and {party} is on {_in_words(at_party)}. "
        f"The parties of a project upgrade together, so {behind} must upgrade pprl-suite."
    )


def _in_words(version: int) -> str:
    return "an earlier version" if version == NOT_STATED else f"version {version}"
