"""A policy as the inputs of a form, and back. Creating a project and amending one share it.

An input's name is the path of its setting, as in `study:heart:north:payload`. No party's name holds a colon.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import count, takewhile

from pprl.agreement.governance.mandate import Mandate
from pprl.agreement.identity import Card
from pprl.agreement.manifest import OwnerTerms, Policy
from pprl.agreement.studies.study import Study
from pprl.agreement.studies.terms import ColumnTerms, RowFilter
from pprl.core.documents import Part
from pprl.core.errors import InputError
from pprl.core.options import Role

Answers = dict[str, str]
"""What each input holds. A tick that is not set holds nothing."""
About = Callable[[str], AbstractContextManager[object]]
"""A function that takes an input's name, and puts the errors of a block beside that input."""

TICKED = "yes"
_REFUSAL = "These terms cannot be used"
_POLICY_SETTINGS = (*Mandate.model_fields, "owners_learn", "publish")
_STUDY_SETTINGS = (*Mandate.model_fields, "date_shift", "probability", "recipient")
_ROW_KINDS: dict[str, type[Part]] = {"columns": ColumnTerms, "rows": RowFilter}
"""The terms that take a row of inputs for each column that they are about."""


@dataclass
class TermsForm:
    base: Policy
    """What the form starts from. A setting that has no input stays as it is here."""
    owners: list[str]
    studies: dict[str, Study]
    """Each study's terms to start from."""
    researchers: list[str]
    """The studies that have a researcher. Any other study has an owner as its recipient."""
    answers: Answers = field(default_factory=dict)
    departed: list[str] = field(default_factory=list)
    """The owners who have left, or leave by this amendment. Their terms stay as they are, and are not shown."""

    @classmethod
    def of(cls, policy: Policy, cards: Sequence[Card], newcomers: Sequence[str] = ()) -> "TermsForm":
        """The form that shows this policy.

        `newcomers` are researchers whom the terms at the top of a policy without studies were not written for.
        """
        owners = [card.name for card in cards if card.role is Role.OWNER]
        researchers = [card.name for card in cards if card.role is Role.RESEARCHER]
        _check_names(policy, owners, researchers)
        unnamed = policy.study_at_top(owners)
        studies = {
            name: policy.studies.get(name, Study() if policy.studies or name in newcomers else unnamed)
            for name in researchers
        }
        studies |= {name: study for name, study in policy.studies.items() if study.recipient}
        answers = _answers_of(policy, "", _POLICY_SETTINGS)
        answers |= {f"duplicates:{owner}": TICKED if policy.terms(owner).duplicates else "" for owner in owners}
        for name, study in studies.items():
            answers |= _study_answers(study, f"study:{name}:", owners)
        return cls(policy, owners, studies, researchers, answers)

    def take(self, posted: Mapping[str, list[str]]) -> None:
        """Hold exactly what a page posted. A name for a new study adds the inputs for that study."""
        self.answers = dict.fromkeys(self.answers, "") | {name: values[0].strip() for name, values in posted.items()}
        if name := self.answers.pop("new_study", "").lower():
            if name in (*self.studies, *self.owners) or ":" in name:
                raise InputError("Give the new study a plain name that no party and no other study has.")
            self.studies[name] = Study()
            self.answers |= _study_answers(Study(), f"study:{name}:", self.owners)
            self.answers[f"study:{name}:recipient"] = self.answers.get("new_recipient", "")

    def keep_typed(self, earlier: "TermsForm") -> None:
        """Take over what was typed into an earlier form on the same policy, with the studies that were added there."""
        added = {name: study for name, study in earlier.studies.items() if name not in earlier.researchers}
        self.studies |= added
        for name, study in added.items():
            self.answers |= _study_answers(study, f"study:{name}:", self.owners)
        self.answers |= earlier.answers

    def policy(self, about: About = nullcontext) -> Policy:
        studies = {
            name: self._study(name, about)
            for name in self.studies
            if name in self.researchers or self.answers[f"study:{name}:recipient"]
        }
        values = dict(self.base) | self._settings("", _POLICY_SETTINGS)
        at_top = self.base.study_at_top(self.owners)
        # Terms that stand at the top of the base stay there until they change, so an untouched form amends nothing.
        if self.base.studies or (studies and list(studies.values()) != [at_top]):
            at_top = Study()
            values |= {"studies": studies, "admit": at_top.admit, "cohort": at_top.cohort}
        terms = {
            owner: OwnerTerms(
                payload=at_top.payload_of(owner),
                duplicates=bool(self.answers[f"duplicates:{owner}"]),
                max_rows=self.base.terms(owner).max_rows,
            )
            for owner in self.owners
        }
        owners = {owner: said for owner, said in terms.items() if said != OwnerTerms() or owner in self.base.owners}
        return Policy.checked(values | {"owners": owners}, _REFUSAL)

    @property
    def owner_choices(self) -> list[tuple[str, str]]:
        """The owners to offer as a recipient. One who has left is listed only while a study still names it as such."""
        recipients = {study.recipient for study in self.studies.values()}
        return [(owner, owner) for owner in self.owners if owner not in self.departed or owner in recipients]

    def filled_rows(self, prefix: str) -> int:
        """How many of these rows of inputs there are, up to the last that holds anything."""
        filled = [number for number, row in enumerate(self._rows(prefix), 1) if any(row.values())]
        return max(filled, default=0)

    def matching(self) -> dict[str, object]:
        """The settings that are taken over although the form has no input for them."""
        return self.base.matching.model_dump(mode="json", exclude_defaults=True)

    def _study(self, name: str, about: About) -> Study:
        prefix = f"study:{name}:"
        admit, _, cohort = self.answers[f"{prefix}admit"].partition(":")
        values = dict(self.studies[name]) | self._settings(prefix, _STUDY_SETTINGS)
        values |= {"admit": admit, "cohort": cohort or None}
        values["flag_possible_matches"] = bool(self.answers[f"{prefix}flag"])
        values["counts_only"] = bool(self.answers[f"{prefix}counts_only"])
        with about(f"{prefix}admit"):
            if values["flag_possible_matches"] and not cohort:
                raise InputError("Choose all of one owner's people, or untick the possible matches below.")
        columns = {owner: self._lines(f"{prefix}{owner}:payload") for owner in self.owners}
        values["payload"] = {
            owner: names for owner, names in columns.items() if names or self.answers[f"{prefix}{owner}:listed"]
        }
        approvals = {owner: self._lines(f"{prefix}{owner}:standing_approval") for owner in self.owners}
        values["standing_approval"] = {owner: names for owner, names in approvals.items() if names}
        for kind in _ROW_KINDS:
            tables = {owner: self._by_column(f"{prefix}{owner}:", kind, about) for owner in self.owners}
            values[kind] = {owner: table for owner, table in tables.items() if table}
        return Study.checked(values, f"The terms of {name} cannot be used")

    def _settings(self, prefix: str, names: Sequence[str]) -> dict[str, str | None]:
        return {name: self.answers[prefix + name] or None for name in names}

    def _lines(self, name: str) -> list[str]:
        return [line.strip() for line in self.answers[name].splitlines() if line.strip()]

    def _rows(self, prefix: str) -> Iterator[Answers]:
        starts = (f"{prefix}{number}:" for number in count())
        for start in takewhile(lambda start: f"{start}column" in self.answers, starts):
            yield {name.removeprefix(start): text for name, text in self.answers.items() if name.startswith(start)}

    def _by_column(self, prefix: str, kind: str, about: About) -> dict[str, Part]:
        """One owner's forms or filters in one study."""
        table: dict[str, Part] = {}
        for number, row in enumerate(self._rows(f"{prefix}{kind}:")):
            if not any(row.values()):
                continue
            column = row.pop("column")
            with about(f"{prefix}{kind}:{number}:column"):
                if not column or column in table:
                    raise InputError("Give each form, and each filter, a column of its own.")
                if kind == "columns":
                    table[column] = _column_form(column, row, self._lines(f"{prefix}payload"))
                else:
                    table[column] = _row_filter(column, row)
        return table


def _column_form(column: str, row: Answers, payload: list[str]) -> ColumnTerms:
    if column not in payload:
        raise InputError(f"Add '{column}' to the payload columns above, or empty this form.")
    if not row["form"]:
        raise InputError(f"Choose what '{column}' leaves as.")
    settings = {name: text for name, text in row.items() if text}
    return ColumnTerms.checked(settings, f"The form of '{column}' cannot be used")


def _row_filter(column: str, row: Answers) -> RowFilter:
    dates = {name: row[name] or None for name in ("earliest", "latest")}
    prefixes = [code.strip() for code in row["prefixes"].split(",") if code.strip()]
    return RowFilter.checked({**dates, "prefixes": prefixes}, f"The filter on '{column}' cannot be used")


def notes_on_commas(policy: Policy) -> list[str]:
    """A note on each payload column with a comma in its name, in case someone typed several columns on one line."""
    studies = [*policy.studies.values(), policy.study_at_top(owners=())]
    columns = {column for study in studies for names in study.payload.values() for column in names if "," in column}
    return [f"'{column}' is one column, with a comma in its name." for column in sorted(columns)]


def _check_names(policy: Policy, owners: list[str], researchers: list[str]) -> None:
    """Refuse a policy that names a party without a card, since the form would lose that party's terms."""
    studies = [policy.study_at_top(owners=()), *policy.studies.values()]
    named = dict.fromkeys([*policy.owners, *(owner for study in studies for owner in study.owners_named)])
    problems = [
        f"it names '{name}', but the owners are {', '.join(owners) or 'none'}" for name in named if name not in owners
    ]
    problems += [
        f"it has a study '{name}', but the researchers are {', '.join(researchers) or 'none'}"
        for name, study in policy.studies.items()
        if name not in researchers and not study.recipient
    ]
    if problems:
        raise InputError.listing("The policy does not fit the cards", problems)


def _answers_of(part: Part, prefix: str, names: Sequence[str]) -> Answers:
    values = part.model_dump(mode="json")
    return {prefix + name: _as_typed(values.get(name)) for name in names}


def _as_typed(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return "" if value is None else str(value)


def _study_answers(study: Study, prefix: str, owners: list[str]) -> Answers:
    answers = _answers_of(study, prefix, _STUDY_SETTINGS)
    answers[f"{prefix}admit"] = f"{study.admit}:{study.cohort}" if study.cohort else study.admit
    answers[f"{prefix}flag"] = TICKED if study.flag_possible_matches else ""
    answers[f"{prefix}counts_only"] = TICKED if study.counts_only else ""
    for owner in owners:
        terms = study.of(owner)
        answers[f"{prefix}{owner}:payload"] = "\n".join(terms.payload)
        answers[f"{prefix}{owner}:listed"] = TICKED if owner in study.payload and not terms.payload else ""
        answers[f"{prefix}{owner}:standing_approval"] = "\n".join(terms.standing_approval)
        for kind, row_type in _ROW_KINDS.items():
            for number, (column, row) in enumerate(getattr(terms, kind).items()):
                start = f"{prefix}{owner}:{kind}:{number}:"
                answers |= {f"{start}column": column} | _answers_of(row, start, list(row_type.model_fields))
    return answers
