"""Departures and replaced keys in plain words, for those who read the terms."""

from collections.abc import Iterator

from pprl.agreement.governance.succession import replaced_cards
from pprl.agreement.invitation import format_fingerprint
from pprl.agreement.manifest import Manifest
from pprl.core.options import Role


def describe_departures(manifest: Manifest) -> Iterator[str]:
    for owner, withdrawal in manifest.departed.items():
        how = "has withdrawn, with its own signature" if withdrawal else "is REMOVED by the other owners"
        yield f"{owner} {how}. None of its records is linked or released, whatever these terms say."


def describe_new_keys(old: Manifest, new: Manifest) -> Iterator[str]:
    for card in replaced_cards(old, new):
        gets = "the owners' secret" if card.role is Role.OWNER else "its study's payload"
        unsigned = ", WITHOUT the signature of its old one" if card.name in new.lost_keys else ""
        yield (
            f"{card.name} gets a new card{unsigned}, and whoever holds that gets {gets}. Check with {card.name} "
            f"directly that its digest is {format_fingerprint(card.digest)}."
        )
    if new.secret_number != old.secret_number:
        yield "The owners' secret is replaced. The unit erases every submission, and each owner submits again."
    elif not new.encodes_as(old):
        yield "The records are encoded anew. The unit erases every submission, and each owner submits again."
    if not new.encodes_as(old):
        yield "People keep their study IDs, and review decisions stay."
