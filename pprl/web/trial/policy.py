"""The policy of a real project on the files of a trial run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pprl.agreement.manifest import Policy
from pprl.agreement.studies.terms import STUDY_COLUMNS
from pprl.core.errors import InputError
from pprl.core.options import Inclusion
from pprl.linkage.settings import Settings
from pprl.records.headers import names_an_id, read_heading
from pprl.records.mapping.config import ColumnMapping
from pprl.web.trial.run import TrialRun


@dataclass(frozen=True)
class PolicyFile:
    """What a policy can say of one file."""

    name: str
    usual_owner: str
    payload: list[str]
    """The columns that may be chosen as payload."""
    held_back: list[str]
    """The others, which identify people."""


def policy_files(run: TrialRun) -> list[PolicyFile]:
    files = []
    for file in run.given.files:
        extract = run.reviewed.job.extracts[file.source]
        origins = [*extract.mapping.origins.values()]
        origins += [origin for value in extract.mapping.further for origin in value.origins.values()]
        linked_on = {extract.mapping.id_column, *(header for origin in origins for header in origin.headers)}
        identifying = linked_on | _chosen_headers(file.mapping)
        reserved = {name.casefold() for name in (*STUDY_COLUMNS, *extract.fields)}
        headers = file.mapped.table.columns if file.mapped.table else []
        held_back = [
            header
            for header in headers
            if header in identifying or header.casefold() in reserved or read_heading(header) or names_an_id(header)
        ]
        payload = [header for header in headers if header not in held_back]
        owner = re.sub(r"[^a-z0-9]+", "-", file.source.lower()).strip("-")
        files.append(PolicyFile(file.name, owner, payload, held_back))
    return files


def _chosen_headers(mapping: ColumnMapping) -> set[str]:
    """The user has said that these identify people, even where the run did not link on their field."""
    choices = [*mapping.columns.values(), *(choice for more in mapping.further_columns.values() for choice in more)]
    return {*choices, *(header for choice in choices for header in choice.split("+"))}


def policy_of(
    run: TrialRun,
    payload: Mapping[str, Sequence[str]],
    researcher: str,
    cohort: str | None,
    admit: str,
    matching: Settings,
) -> Policy:
    """`payload` has every owner. Without a researcher's name, the study is that of whichever researcher joins."""
    if not any(payload.values()):
        raise InputError("Tick at least one payload column, or the study would get nothing.")
    duplicates = run.given.duplicates or len(payload) == 1
    owners: dict[str, dict[str, object]] = {owner: {"duplicates": duplicates} for owner in payload}
    inclusion = {"admit": Inclusion.COHORT if cohort else admit, "cohort": cohort}
    values: dict[str, object] = {"owners": owners, "matching": matching}
    if researcher:
        values["studies"] = {researcher: {**inclusion, "payload": payload}}
    else:
        values |= inclusion
        for owner, columns in payload.items():
            owners[owner]["payload"] = columns
    return Policy.checked(values, "Cannot make the policy")
