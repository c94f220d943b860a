"""One study of a project: whom it includes, and what each owner may release to it."""

from typing import Self

from pydantic import model_validator

from pprl.agreement.governance.mandate import Mandate
from pprl.agreement.identity import Name
from pprl.agreement.studies.terms import LOCAL_ID, POSSIBLE_MATCH, PayloadTerms
from pprl.core.options import Inclusion
from pprl.linkage.settings import CutProbability

MAX_STUDIES = 100
"""The most studies that a project may have.

Each run keeps a list of changes for every study, and the terms are read by people.
"""


class Study(PayloadTerms, Mandate):
    """A table `[studies.NAME]` of a policy. NAME is that of the researcher's card, unless there is a recipient."""

    recipient: Name | None = None
    """The owner who gets the payload in place of a researcher, under its own local IDs and only on its own people."""
    admit: Inclusion = Inclusion.LINKED
    cohort: Name | None = None
    """The owner whose people make up the study, under `admit = "cohort"`."""
    flag_possible_matches: bool = False
    """Whether the researcher is told which of the cohort have a possible match that was not linked."""
    counts_only: bool = False
    """Whether the researcher learns only how many people the owners have in common. Nobody releases anything."""
    probability: CutProbability | None = None
    """The study's own cut, stricter or looser than the project's."""

    @model_validator(mode="after")
    def _counts_take_no_payload(self) -> Self:
        if self.counts_only and (self.named_owners or self.date_shift or self.flag_possible_matches):
            raise ValueError("a study with counts_only takes no payload, no terms on one, and no flag_possible_matches")
        return self

    @model_validator(mode="after")
    def _cohort_named(self) -> Self:
        check_cohort(self.admit, self.cohort)
        return self

    @model_validator(mode="after")
    def _flag_has_a_table(self) -> Self:
        if not self.flag_possible_matches:
            return self
        if self.cohort not in self.payload:
            raise ValueError('flag_possible_matches needs admit = "cohort", and the cohort\'s owner under payload')
        if POSSIBLE_MATCH in map(str.casefold, self.payload[self.cohort]):
            raise ValueError(f"{self.cohort}'s table would have two columns named '{POSSIBLE_MATCH}'")
        return self

    @model_validator(mode="after")
    def _recipient_can_be_served(self) -> Self:
        if not self.recipient:
            return self
        if self.admit is Inclusion.ALL or self.cohort not in (None, self.recipient):
            raise ValueError(f"the recipient {self.recipient} gets only people whom it holds, so admit no others")
        if self.recipient in self.named_owners:
            raise ValueError(f"the recipient {self.recipient} has its own rows already, so take it out of payload")
        if self.date_shift:
            raise ValueError("every owner knows the date shift, so a study with a recipient takes none")
        if self.counts_only:
            raise ValueError("a study with counts_only needs a researcher, and takes no recipient")
        if any(column.casefold() == LOCAL_ID for columns in self.payload.values() for column in columns):
            raise ValueError(f"the recipient's table would have two columns named '{LOCAL_ID}'")
        return self

    def flags_records_of(self, owner: str) -> bool:
        return self.flag_possible_matches and owner == self.cohort

    def payload_of(self, owner: str) -> tuple[str, ...]:
        """The payload columns of the researcher's table from this owner, in order."""
        return self.payload.get(owner, ())

    @property
    def owners_named(self) -> list[str]:
        """Every owner whom the study's terms mention. The manifest checks that each has a card."""
        return [*self.named_owners, *filter(None, (self.cohort, self.recipient))]


def check_cohort(admit: Inclusion, cohort: str | None) -> None:
    if (admit is Inclusion.COHORT) != (cohort is not None):
        raise ValueError('admit = "cohort" and cohort = "OWNER" go together')
