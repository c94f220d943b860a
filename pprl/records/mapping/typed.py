"""A column mapping from settings that someone typed, as command-line options or into a form."""

from collections.abc import Iterable

from pprl.core.errors import InputError
from pprl.core.options import DateOrder, NameOrder
from pprl.core.wording import Control, Message
from pprl.records.mapping.config import ColumnMapping

_COLUMN_USAGE = Message("Write this option as --column FIELD=HEADER.", "Choose a column.", Control.COLUMN)
_PAYLOAD_USAGE = Message("Write this option as --payload-column NAME=HEADER.", "Choose a column.")
_SEX_CODES_USAGE = Message(
    "Write this option as --sex-codes 1=m,2=f.", "Write the sex codes as 1=m,2=f.", Control.SEX_CODES
)
_LAYOUT_USAGE = Message(
    "Write this option as --layout id=1-8,surname=9-28.", "Write the layout as id=1-8,surname=9-28.", Control.LAYOUT
)


def typed_mapping(
    *,
    id_column: str | None = None,
    date_order: DateOrder | None = None,
    name_order: NameOrder | None = None,
    sheet: str | None = None,
    columns: Iterable[str] = (),
    sex_codes: str | None = None,
    repeated_ids: bool = False,
    encoding: str | None = None,
    layout: str | None = None,
    roles: Iterable[str] = (),
) -> ColumnMapping:
    """A mapping from typed settings. Each of `columns` reads FIELD=HEADER, and `sex_codes` reads like 1=m,2=f."""
    headers = _parse_assignments(columns, _COLUMN_USAGE)
    codes = sex_codes.split(",") if sex_codes else []
    settings = {
        "id_column": id_column,
        "date_order": date_order,
        "name_order": name_order,
        "sheet": sheet,
        "columns": {name: first for name, (first, *_) in headers.items()},
        "further_columns": {name: further for name, (_, *further) in headers.items() if further},
        "sex_codes": _parse_settings(codes, _SEX_CODES_USAGE),
        "repeated_ids": repeated_ids,
        "encoding": encoding,
        "layout": _parse_settings(layout.split(",") if layout else [], _LAYOUT_USAGE),
        "roles": tuple(roles),
    }
    return ColumnMapping.checked(settings, "Cannot use the options")


def typed_payload_columns(assignments: Iterable[str]) -> dict[str, str]:
    """The header of each payload column, from assignments that read NAME=HEADER."""
    return _parse_settings(assignments, _PAYLOAD_USAGE)


def _parse_settings(assignments: Iterable[str], usage: str) -> dict[str, str]:
    return {name: values[-1] for name, values in _parse_assignments(assignments, usage).items()}


def _parse_assignments(assignments: Iterable[str], usage: str) -> dict[str, list[str]]:
    """Each name's values, in the order in which they were given."""
    parsed: dict[str, list[str]] = {}
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        if not name.strip() or not value.strip():
            raise InputError(usage)
        parsed.setdefault(name.strip(), []).append(value.strip())
    return parsed
