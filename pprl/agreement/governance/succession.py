"""What an amendment may do to the parties' cards and the shared secret, and who must sign it.

An owner's signature is left out only if the amendment also retires its card. So no owner ever works under terms that
it did not sign, or read when it joined.
"""

from collections.abc import Iterable, Iterator, Sequence

from pprl.agreement.governance.withdrawal import check_withdrawal
from pprl.agreement.identity import Card
from pprl.agreement.manifest import Manifest
from pprl.core.errors import InputError

FIELDS = ("departed", "lost_keys", "secret_number")
"""The manifest's fields that `check_succession` answers for."""


def replaced_cards(old: Manifest, new: Manifest) -> list[Card]:
    """The new cards of the parties whom both manifests have."""
    earlier = {(card.name, card.role): card.keys for card in old.cards}
    return [card for card in new.cards if earlier.get((card.name, card.role), card.keys) != card.keys]


def signers(old: Manifest, new: Manifest) -> list[Card]:
    """The cards whose signatures put the new manifest in force."""
    return [card for card in old.owner_cards if card.name not in (*new.departed, *new.lost_keys)]


def outsiders_to_secret(manifests: Sequence[Manifest], remaining: Iterable[Card]) -> list[str]:
    """The owners with a card that opens the last manifest's secret, but is not among the remaining cards.

    An amendment that leaves any such card behind must replace the secret. Stored amendments may not have done so, and
    therefore this is asked when one is proposed or signed, and not whenever one is read.
    """
    kept = {card.signing_key for card in remaining}
    under_secret = [manifest for manifest in manifests if manifest.secret_number == manifests[-1].secret_number]
    holders = [card for manifest in under_secret for card in manifest.remaining_owner_cards]
    return sorted({card.name for card in holders if card.signing_key not in kept})


def check_succession(old: Manifest, new: Manifest, fingerprint: bytes) -> None:
    problems = list(_problems(old, new))
    if problems:
        raise InputError.listing("The amendment is not allowed", problems)
    for owner, withdrawal in new.departed.items():
        if withdrawal:
            check_withdrawal(owner, withdrawal, old, fingerprint)


def _problems(old: Manifest, new: Manifest) -> Iterator[str]:
    replaced = {card.name for card in replaced_cards(old, new)}
    if not signers(old, new):
        yield "no owner is left to sign it"
    if new.policy.host != old.policy.host:
        yield "it changes who runs the unit, so give `host` as the terms in force do"
    if not old.departed.items() <= new.departed.items():
        yield "an owner who has left cannot come back under the same name"
    if not set(new.departed) <= set(old.owners):
        yield "only an owner of the project can leave it"
    if replaced & set(new.departed):
        yield "the card of an owner who leaves cannot be replaced"
    if not set(new.lost_keys) <= replaced & set(old.owners):
        yield "only an owner who gets a new card can have lost its keys"
    if new.secret_number - old.secret_number not in (0, 1):
        yield "its secret is neither the present one nor the next"
    if new.lost_keys and new.secret_number == old.secret_number:
        yield "lost private keys open the secret, so that must be replaced too"
