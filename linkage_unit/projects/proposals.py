"""Turn the changes that the operator asks for into the manifest that an amendment proposes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from linkage_unit.storage.models import Project
from pprl.agreement.governance.succession import outsiders_to_secret
from pprl.agreement.identity import Card
from pprl.agreement.manifest import Manifest, Policy
from pprl.core.errors import InputError
from pprl.core.options import Role
from pprl.core.wording import Message


@dataclass(frozen=True)
class Succession:
    """Changes to the parties' cards, to the secret, and to who takes part."""

    new_cards: Sequence[Card] = ()
    """The cards that each replace the present card with the same name."""
    removed: Sequence[str] = ()
    new_secret: bool = False
    ended: Sequence[str] = ()
    """The studies that end, whose researchers leave."""

    def applied_to(self, project: Project) -> dict[str, Any]:
        """The manifest's fields after these changes. They also record every withdrawal so far."""
        self._check(project)
        old = project.manifest
        replacements = {card.name: card for card in self.new_cards}
        lost_keys = [owner for owner in project.owners if owner in replacements and project.is_revoked(owner)]
        cards = [replacements.get(card.name, card) for card in old.cards if card.name not in self.ended]
        departed = dict.fromkeys(self.removed, b"") | project.withdrawals | old.departed
        remaining = [card for card in cards if card.name not in departed]
        has_new_secret = self.new_secret or bool(outsiders_to_secret(project.manifests, remaining))
        return {
            "cards": cards,
            "departed": departed,
            "lost_keys": lost_keys,
            "secret_number": old.secret_number + int(has_new_secret),
        }

    def without_ended(self, policy: Policy) -> Policy:
        """The policy in force without the studies that end, for an amendment that gives no other policy."""
        studies = {name: study for name, study in policy.studies.items() if name not in self.ended}
        return Policy.checked(dict(policy) | {"studies": studies}, "Cannot amend")

    def check_names_ended(self, old: Manifest, policy: Policy) -> None:
        """Refuse a policy that keeps a study which is to end, or drops one which is not.

        A study that is left out may have been forgotten, and its IDs could not be brought back.
        """
        for name in self.ended:
            if name in policy.studies and policy.studies[name].recipient:
                raise InputError(f"The study {name} is to end, so take [studies.{name}] out of the policy.")
        for name in old.studies if old.policy.studies or policy.studies else ():
            if name not in (*policy.studies, *self.ended):
                remedy = "Add that, or end the study" + Message(f" with `--end {name}`.", ".")
                raise InputError(f"The policy has no [studies.{name}]. " + remedy)

    def _check(self, project: Project) -> None:
        used_keys = {key for manifest in project.manifests for card in manifest.cards for key in card.keys}
        for card in self.new_cards:
            if project.manifest.card(card.name, card.role) is None:
                raise InputError(f"The project has no {card.role} {card.name}, so there is no card to replace.")
            if used_keys.intersection(card.keys):
                remedy = Message(
                    f"Ask it to run `pprl-{card.role} rekey`.", "Ask it to make a card with new private keys."
                )
                raise InputError(f"That card of {card.name} is not new. " + remedy)
        if len({card.name for card in self.new_cards}) < len(self.new_cards):
            raise InputError("Give each party at most one new card.")
        for study in self.ended:
            if study not in project.manifest.studies:
                raise InputError(f"The project has no study {study[:80]!r}.")
            if study in (card.name for card in self.new_cards):
                raise InputError(f"Either end the study {study} or replace its card.")
        for owner in self.removed:
            if project.manifest.card(owner, Role.OWNER) is None:
                raise InputError(f"The project has no owner {owner[:80]!r}.")
            if project.is_served(owner):
                raise InputError(f"{owner} can still withdraw by itself. To remove it all the same, revoke it first.")
        for owner in filter(project.is_revoked, project.owners):
            if owner not in (*self.removed, *(card.name for card in self.new_cards)):
                remedy = Message(
                    f"Add `--remove {owner}`, or --replace its card, or let it in again with `revoke --undo`.",
                    "Go on without it, or give its new card, or let it in again on the overview.",
                )
                raise InputError(f"{owner} is revoked and cannot sign, so nothing was proposed. " + remedy)
