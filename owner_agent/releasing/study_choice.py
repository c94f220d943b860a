"""Choose the studies of a project to which a file is released."""

from collections.abc import Sequence
from dataclasses import dataclass

from owner_agent.reading.intake import Intake
from owner_agent.releasing.held_back import HeldBack, Withholding
from owner_agent.releasing.payload import lacking_columns
from pprl.client.membership import Membership
from pprl.core.errors import InputError
from pprl.core.wording import Control, Message, Need, joined
from pprl.records.headers import fold


@dataclass(frozen=True)
class ChosenStudies:
    withheld: dict[str, list[str]]
    """The chosen studies, each with the columns that it gets empty."""
    notes: list[str]
    """Why each of the owner's other studies is passed over."""


def choose_studies(member: Membership, intake: Intake, named: Sequence[str], withholding: Withholding) -> ChosenStudies:
    """The studies that are named, or with none every study that the file has all columns for.

    A study whose release was retracted must be named, so that no nightly job undoes the retraction.
    """
    held_back = HeldBack.of(member)
    retracted = held_back.retracted & member.studies.keys()
    candidates = _named_studies(member, named) or [name for name in member.studies if name not in retracted]
    if not member.manifest.studies:
        raise InputError("This project has no researcher to release to. An amendment can add a study.")
    left_out = _notes_on_ended_studies(member) + [
        f"Nothing was released to {name}, since you retracted your release. To release again, "
        + Message(f"give --study {name}.", "tick that study.")
        for name in sorted(retracted)
    ]
    if not candidates:
        raise InputError(
            joined(" ", [f"No study of this project gets anything from {member.identity.name}.", *left_out])
        )
    _check_approved(member, candidates, withholding)
    _check_own_headers(member, intake)

    withheld = {name: held_back.columns_of(name, withholding) for name in candidates}
    lacking = {name: lacking_columns(member, intake, name, withheld[name]) for name in candidates}
    served = [name for name in candidates if not lacking[name]]
    passed_over = [name for name in candidates if lacking[name]]
    if passed_over and (named or not served):
        mappable = set(map(fold, mappable_columns(member)))
        problems = [
            f"there is no column '{column}', which is needed for the approved payload for {name}"
            + (_how_to_map(column) if fold(column) in mappable else "")
            for name in passed_over
            for column in lacking[name]
        ]
        raise InputError.listing(intake.table.name, problems)
    notes = [
        f"Nothing was released to {name}, since {intake.table.name} has no column {', '.join(lacking[name])}."
        for name in passed_over
    ]
    return ChosenStudies({name: withheld[name] for name in served}, notes if named else notes + left_out)


def mappable_columns(member: Membership) -> list[str]:
    """The columns that the terms read from this owner's file, each once, although two studies may spell it apart."""
    names: dict[str, str] = {}
    for study in member.studies.values():
        for name in study.of(member.identity.name).columns_read:
            names.setdefault(fold(name), name)
    return list(names.values())


def _how_to_map(column: str) -> str:
    how = Message(f"add --payload-column '{column}=HEADER'", "choose that", Need(Control.PAYLOAD_COLUMN, column))
    return " (if it has another header, " + how + ")"


def _check_own_headers(member: Membership, intake: Intake) -> None:
    """Refuse a header that is given for a column wrongly, or for two.

    A column may go by one name only. Otherwise the guard could take it for another, and leave it unsearched.
    """
    mappable = mappable_columns(member)
    approved = [name for study in member.studies.values() for name in study.payload_of(member.identity.name)]
    taken = set(map(fold, [*mappable, *approved]))
    for name, header in intake.mapping.payload.items():
        if fold(name) not in map(fold, mappable):
            raise InputError(f"The terms read no column '{name}'. They read: {', '.join(mappable) or 'none'}.")
        if not intake.table.find(header):
            raise InputError(f"{intake.table.name} has no column '{header}', from which '{name}' was to be read.")
        if fold(header) != fold(name) and fold(header) in taken:
            raise InputError(
                f"The column '{header}' cannot be read as '{name}', because it stands for another column of the terms. "
                "Choose another, or rename it in the file."
            )
        taken.add(fold(header))


def _notes_on_ended_studies(member: Membership) -> list[str]:
    return [
        f"Nothing was released to {name}, "
        + (f"which ended on {study.ends}." if study.has_ended else "whose recipient has left the project.")
        for name, study in member.manifest.studies.items()
        if member.identity.name in study.payload and name not in member.studies
    ]


def _named_studies(member: Membership, named: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(name.strip().lower() for name in named))
    for name in names:
        if study := member.manifest.studies.get(name):
            study.check_not_ended(f"The study {name}")
        if name not in member.studies:
            known = ", ".join(member.studies) or "none"
            raise InputError(f"{member.identity.name} releases to no study {name[:80]!r}. Its studies: {known}.")
    return names


def _check_approved(member: Membership, studies: Sequence[str], withholding: Withholding) -> None:
    approved = {fold(column) for name in studies for column in member.studies[name].payload_of(member.identity.name)}
    for column in (*withholding.start, *withholding.stop):
        if fold(column) not in approved:
            raise InputError(f"'{column}' is not approved payload, so it is never released and cannot be withheld.")
