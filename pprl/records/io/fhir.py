"""Read FHIR R4 Patient resources, one on each line, as a bulk export writes them.

A patient is one row. Its current name, address and contacts come first, and the others go under headers such as
`surname other 2`, which mark a person's further values.
"""

import io
import json
import re
from collections.abc import Iterator
from datetime import date
from itertools import islice
from typing import Any

import polars as pl

from pprl.core.errors import InputError
from pprl.records.io.source import Source
from pprl.records.table import Table, row_numbers

_Element = dict[str, Any]
_Cells = dict[str, str | None]

_MOST_VALUES = {"name": 5, "address": 5, "phone": 3, "email": 3}
"""The most values that are read of each element.

Beside the first of each these make 12, the most further values that a table may have.
"""
_BATCH = 20_000  # patients held as Python objects at one time
_USES = ("official", "usual", "home", "mobile", None, "nickname", "secondary", "temp", "work", "billing")
"""The uses of names, addresses, contacts and identifiers that are current, with the most telling first."""
_FORMER_USES = ("old", "maiden")
_NATIONAL_TYPES = re.compile("SS|SB|NI|NN[A-Z]{3}")  # in HL7's table of identifier types
_NATIONAL_SYSTEMS = {
    "us-ssn": "2.16.840.1.113883.4.1",
    "nhs-number": "2.16.840.1.113883.2.1.4.1",
    "bsn": "2.16.840.1.113883.2.4.6.3",
    "medicare-number": None,
}
"""The end of each numbering's URL, and the OID that names it too."""
_REFERENCE = re.compile(r"(?P<server>.*/)?Patient/(?P<id>[^/]+)(?:/_history/[^/]+)?|urn:uuid:(?P<uuid>.+)")

_NOTES = {
    "has_surplus": "left out the names, addresses or contacts past the limit in {}.",
    "has_stand_ins": "left out the temporary or anonymous names, and the work addresses, of {}.",
    "is_inactive": "kept the records in {}, which are not active but were not replaced.",
    "has_twin": "the records in {} link to another record of the same person, and each was kept as a person.",
}
"""What the owner is told about the rows that have each flag."""
_IDENTIFIERS = ("medical_record", "national_id")
_WORKING_COLUMNS: dict[str, pl.DataType | type[pl.DataType]] = {
    "line": pl.Int64,
    "is_replaced": pl.Boolean,
    "replaces": pl.List(pl.String),
    "replaces_if_inactive": pl.List(pl.String),
    **dict.fromkeys(_NOTES, pl.Boolean),
}
_NUMBERS = pl.List(pl.Struct({"system": pl.String, "value": pl.String}))


def read_patients(source: Source, encoding: str | None) -> Table:
    name = source.name
    text, notes = source.text(encoding)
    rows = _rows(text, name)
    types = _WORKING_COLUMNS | dict.fromkeys(_IDENTIFIERS, _NUMBERS) | {"id": pl.String}
    batches = []
    while batch := list(islice(rows, _BATCH)):
        batches.append(pl.DataFrame(batch, schema_overrides=types, infer_schema_length=None))
    if not batches:
        raise InputError(f"{name} is empty.")
    frame = pl.concat(batches, how="diagonal_relaxed")

    is_replaced = _is_replaced(frame)
    if is_replaced.any():
        left_out = row_numbers(frame["line"].filter(is_replaced), "replaced_records", name)
        notes.append(f"{name}: left out {left_out}, replaced by another record.")
        frame = frame.filter(~is_replaced)
    lines = frame["line"]
    notes += [
        f"{name}: " + note.format(row_numbers(lines.filter(frame[flag]), "flagged_records", name, flag))
        for flag, note in _NOTES.items()
        if frame[flag].any()
    ]
    for header in _IDENTIFIERS:
        values, has_others = _of_commonest_system(frame[header])
        frame = frame.with_columns(values.alias(header))
        if has_others.any():
            notes.append(
                f"{name}: '{header}' has one number for each patient, of the system that most patients have. "
                f"Left out the others in {row_numbers(lines.filter(has_others), 'with_other_numbers', name, header)}."
            )
    cells = frame.drop(_WORKING_COLUMNS).cast(pl.String)
    cells = cells.select(values.name for values in cells if values.name == "id" or values.count())
    return Table.of(name, cells.columns, cells, header_row=0, rows=lines, notes=notes)


def _is_replaced(frame: pl.DataFrame) -> pl.Series:
    """Whether each record was merged into another.

    Either record of a merge may say so. A link with a server's address may be to a namesake ID on another server.
    """

    def is_named_in(column: str) -> pl.Series:
        return frame["id"].is_in(frame[column].explode().drop_nulls().implode()).fill_null(False)

    return frame["is_replaced"] | is_named_in("replaces") | (is_named_in("replaces_if_inactive") & frame["is_inactive"])


def _of_commonest_system(numbers: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each patient's first number in that system, and whether it has others. Two systems cannot be compared."""
    system = pl.element().struct.field("system")
    value = pl.element().struct.field("value")
    commonest = numbers.list.eval(system).list.unique().explode().drop_nulls().mode().min()
    values = numbers.list.eval(value.filter(system == commonest) if commonest is not None else value).list.first()
    return values, numbers.list.eval(value).list.n_unique() > values.is_not_null().cast(pl.UInt32)


def _rows(text: str, name: str) -> Iterator[dict[str, object]]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            row = _row_of_patient(json.loads(line))
        except json.JSONDecodeError as error:
            raise InputError(f"{name}: line {number} is not valid JSON, at character {error.colno}.") from None
        except (ValueError, TypeError, AttributeError, KeyError, RecursionError):
            raise InputError(
                f"{name}: line {number} is not a FHIR R4 Patient resource. No other kind of JSON is read as a table."
            ) from None
        yield {"line": number, **row}


def _row_of_patient(patient: _Element) -> dict[str, object]:
    if patient["resourceType"] != "Patient":
        raise ValueError
    identifiers = [entry for entry in _current_first(patient, "identifier") if entry.get("value")]
    names, addresses, has_stand_ins = _own_names_and_addresses(patient)
    suffixes = (" ".join(_strings(name, "suffix")) for name in names)
    cells: _Cells = {
        "id": patient.get("id"),
        "date_of_birth": patient.get("birthDate"),
        "sex": patient.get("gender"),
        "birth_order": str(patient.get("multipleBirthInteger") or "") or None,
        "suffix": next(filter(None, suffixes), None),
    }
    contacts = _current_first(patient, "telecom")
    repeating: dict[str, list[_Cells]] = {
        "name": list(map(_name, names)),
        "address": list(map(_address, addresses)),
        "phone": [{"phone": entry.get("value")} for entry in contacts if entry.get("system") in ("phone", "sms")],
        "email": [{"email": entry.get("value")} for entry in contacts if entry.get("system") == "email"],
    }
    has_surplus = False
    for element, listed in repeating.items():
        values = list({tuple(value.values()): value for value in listed if any(value.values())}.values())
        has_surplus |= len(values) > _MOST_VALUES[element]
        for number, value in enumerate(values[: _MOST_VALUES[element]], 1):
            mark = f" other {number}" if number > 1 else ""
            cells |= {header + mark: cell for header, cell in value.items()}
    numbers = [text for entry in identifiers for text in (entry.get("system"), entry["value"])]
    # Encoding fails on a cell that is no string, and on half a surrogate pair, which JSON can spell.
    "".join(cell for cell in (*cells.values(), *numbers) if cell is not None).encode()
    return {
        "id": cells["id"],
        "medical_record": [_number(entry, entry.get("system", "")) for entry in identifiers if "MR" in _types(entry)],
        **cells,
        "national_id": [_number(entry, system) for entry in identifiers if (system := _national_system(entry))],
        "has_surplus": has_surplus,
        "has_stand_ins": has_stand_ins,
        **_standing(patient),
    }


def _standing(patient: _Element) -> dict[str, object]:
    """What `active` and `link` say of the record. Many servers make a patient inactive who has died or moved away."""
    links = patient.get("link") or []
    kinds = {link.get("type") for link in links}
    replaced: dict[bool, list[str]] = {True: [], False: []}
    for link in links:
        other = _REFERENCE.fullmatch(link.get("other", {}).get("reference", ""))
        if link.get("type") == "replaces" and other and (other_id := other["id"] or other["uuid"]) != patient.get("id"):
            replaced[bool(other["server"])].append(other_id)
    return {
        "is_replaced": "replaced-by" in kinds,
        "replaces": replaced[False],
        "replaces_if_inactive": replaced[True],
        "is_inactive": patient.get("active") is False,
        "has_twin": not kinds.isdisjoint(("refer", "seealso")),
    }


def _own_names_and_addresses(patient: _Element) -> tuple[list[_Element], list[_Element], bool]:
    """A patient's own names and addresses.

    Strangers share a name such as `Trauma Delta` and a workplace, so these count only where there is no other.
    The last item says whether any was left out.
    """
    all_names = _current_first(patient, "name")
    all_addresses = _current_first(patient, "address")
    names = [name for name in all_names if name.get("use") != "anonymous"]
    names = [name for name in names if name.get("use") != "temp"] or names
    addresses = [address for address in all_addresses if address.get("use") != "work"] or all_addresses
    return names, addresses, len(names) < len(all_names) or len(addresses) < len(all_addresses)


def _current_first(patient: _Element, element: str) -> list[_Element]:
    """Entries that hold today come first, by their `rank` and `use`. Among equals, the most recent comes first."""
    entries = patient.get(element) or []
    if not isinstance(entries, list):
        raise TypeError
    if len(entries) < 2:
        return entries
    today = date.today().isoformat()

    def period(entry: _Element) -> tuple[str, str]:
        """An entry's start and end. A period may end with a bare year or month, and then includes all of it."""
        ends = entry.get("period", {})
        return ends.get("start", "")[: len(today)], ends.get("end", "9999") + "~"

    def standing(entry: _Element) -> tuple[bool, float, int]:
        start, end = period(entry)
        if entry.get("use") in _FORMER_USES or not start <= today <= end:
            return True, 0, 0
        use = entry.get("use") if entry.get("use") in _USES else None
        return False, entry.get("rank", float("inf")), _USES.index(use)

    latest_first = sorted(entries, key=lambda entry: (min(period(entry)[1], today), period(entry)[0]), reverse=True)
    return sorted(latest_first, key=standing)


def _strings(element: _Element, key: str) -> list[str]:
    """The strings in a list, without the nulls that it has where only an extension stands."""
    values = element.get(key, [])
    if not isinstance(values, list):
        raise TypeError
    return [value for value in values if value]


def _name(name: _Element) -> _Cells:
    given = _strings(name, "given")
    surname = name.get("family")
    if not given and not surname:
        given, surname = _split_name(name.get("text", ""))
    return {"given_name": given[0] if given else None, "middle_name": " ".join(given[1:]) or None, "surname": surname}


def _split_name(text: str) -> tuple[list[str], str | None]:
    """The given names and the surname of `Lee, Ann Mary` or `Ann Mary Lee`."""
    surname, comma, given = text.partition(",")
    if not comma:
        given, _, surname = text.strip().rpartition(" ")
    return given.split(), surname or None


def _address(address: _Element) -> _Cells:
    street = ", ".join(_strings(address, "line"))
    if not (street or address.get("city") or address.get("postalCode")):
        street = address.get("text", "")
    return {"street": street or None, "city": address.get("city"), "postcode": address.get("postalCode")}


def _types(identifier: _Element) -> set[str]:
    return {coding.get("code", "") for coding in identifier.get("type", {}).get("coding", [])}


def _number(identifier: _Element, system: str) -> dict[str, str]:
    return {"system": system, "value": identifier["value"]}


def _national_system(identifier: _Element) -> str | None:
    """One name for a national numbering, whether it goes by its URL or its OID, or None for any other identifier."""
    system: str = identifier.get("system", "")
    for name, oid in _NATIONAL_SYSTEMS.items():
        if system.endswith(f"/{name}") or system.removeprefix("urn:oid:") == oid:
            return name
    kind = min(filter(_NATIONAL_TYPES.fullmatch, _types(identifier)), default=None)
    if kind is None:
        return None
    return system or ("us-ssn" if kind == "SS" else kind)
