"""The terms of a pair's project. The host draws them up on its first run, and later runs keep them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from owner_agent.owner import Owner
from owner_agent.pair.hosted_unit import HostedUnit
from pprl.agreement.identity import Card
from pprl.agreement.invitation import Invitation, format_fingerprint
from pprl.agreement.manifest import Manifest, OwnerTerms, Policy
from pprl.core.errors import InputError
from pprl.core.files import write_file
from pprl.core.options import OwnersLearn, Role
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.proposal import propose_schema
from pprl.records.table import Table
from pprl.schema.schema import Schema
from pprl.schemes.profiles import settle_for_pair

_LONGEST_NAME = 60
_ROWS_PER_FIRST_ROW = 10
_FEWEST_ALLOWED_ROWS = 10_000
"""By default a host may send some ten times its first file in all. That bounds the names that it could try."""
_WILDCARDS = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}  # noqa: S104 (they are only recognised)


@dataclass(frozen=True)
class Wishes:
    """The terms that the host's options ask for."""

    partner: Card
    schema: Schema | None
    counts_only: bool
    duplicates: bool
    max_rows: int | None

    def __post_init__(self) -> None:
        if self.partner.role is not Role.OWNER:
            raise InputError(f"{self.partner.name} is no owner. Your partner makes its card with `pprl-owner init`.")

    @property
    def project(self) -> str:
        return f"pair-{self.partner.name}"[:_LONGEST_NAME]

    @property
    def owners_learn(self) -> OwnersLearn:
        return OwnersLearn.NOTHING if self.counts_only else OwnersLearn.MATCHES

    def policy(self, host: str, rows: int) -> Policy:
        # A power of ten, so that the terms do not give away the size of the host's file.
        default_rows = max(_FEWEST_ALLOWED_ROWS, 10 ** len(str(_ROWS_PER_FIRST_ROW * rows - 1)))
        owners = {
            host: OwnerTerms(duplicates=self.duplicates, max_rows=self.max_rows or default_rows),
            self.partner.name: OwnerTerms(duplicates=self.duplicates, max_rows=self.max_rows),
        }
        return Policy(host=host, owners_learn=self.owners_learn, owners=owners)

    def check_fit(self, manifest: Manifest, unit: HostedUnit) -> None:
        """Refuse an option that the terms of the first run would overrule."""
        card = manifest.card(self.partner.name, Role.OWNER)
        terms = manifest.policy.terms(self.partner.name)
        fits = {
            "the partner's card": card is not None and card.keys == self.partner.keys,
            "--schema": self.schema is None or self.schema.fields == manifest.encoding.fields,
            "--counts-only": self.owners_learn is manifest.policy.owners_learn,
            "--duplicates": self.duplicates == terms.duplicates,
            "--max-rows": self.max_rows in (None, terms.max_rows),
        }
        if differing := [option for option, is_fitting in fits.items() if not is_fitting]:
            raise InputError(
                f"Your first run with {self.partner.name} fixed the terms, and this one differs in "
                f"{' and '.join(differing)}. Give the same options as then, or host from a new folder. With "
                f"`pprl-unit amend --folder {unit.folder}` the two of you can change the terms."
            )


def invite_both(
    owner: Owner,
    unit: HostedUnit,
    wishes: Wishes,
    read: Callable[[], tuple[Table, ColumnMapping]],
    address: str,
    served: str,
) -> Invitation:
    """Create the project unless it stands, and join it. Returns the partner's invitation, which leads to `address`."""
    host = owner.party.identity.name
    phases = {project["project"]: project["phase"] for project in unit.run("status")["projects"]}
    with TemporaryDirectory(dir=unit.folder) as name:
        drafts = Path(name)
        if wishes.project in phases:
            unit.run("invite", wishes.project, "--address", address, "--out", drafts)
        else:
            table, mapping = read()
            schema = settle_for_pair(wishes.schema or propose_schema([(table, mapping)]))
            write_file(drafts / "schema.toml", schema.to_toml())
            write_file(drafts / "policy.toml", wishes.policy(host, table.frame.height).to_toml())
            cards = [drafts / "host.json", drafts / "partner.json"]
            for card, path in zip((owner.party.identity.card(), wishes.partner), cards, strict=True):
                card.save(path)
            terms = ["--schema", drafts / "schema.toml", "--policy", drafts / "policy.toml"]
            unit.run("create", wishes.project, *cards, *terms, "--address", address, "--out", drafts)
        own, partners = (
            Invitation.load(drafts / f"{wishes.project}.{party}.invitation.json")
            for party in (host, wishes.partner.name)
        )
    wishes.check_fit(own.manifest, unit)
    if phases.get(wishes.project) in ("failed", "cancelled"):
        unit.run("rerun", wishes.project)  # files that have not changed would start no run
    machine, _, port = served.rpartition(":")
    own = own.model_copy(update={"address": f"{_WILDCARDS.get(machine, machine)}:{port}"})
    owner.party.join(own, format_fingerprint(own.fingerprint))
    owner.project = own.fingerprint.hex()
    return partners
