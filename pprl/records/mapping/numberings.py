"""Identifiers, by their numbering. A file may have several, and only numbers of one numbering can be compared."""

import re

from pprl.records.header_words import OTHER_PARTIES, words_of
from pprl.records.headers import fold, read_heading
from pprl.records.mapping.sampling import sample
from pprl.records.table import Table
from pprl.schema.schema import Kind

_NUMBERINGS = {
    "ssn": "ssn|socsec|socialsec",
    "nhs_number": "nhs",
    "medicare_number": "medicare|mbi",
    "nino": "nino|nationalins|ninumber",
    "medicaid_number": "medicaid",
    "passport_number": "passport",
    "driving_licence": "driv(?:ers?|ing)?lic|^dl(?:no|num|number)$",
    "tax_number": "^tfn$|^i?tin$|tax(?:file|payer)?(?:id|no|num)",
}
"""The name of each numbering's field, and a pattern of its folded headers."""
_ABOUT_A_NUMBER = re.compile("date|expir|issu|type|status|plan|claim|paid|amount|cost|trust|region|code")
_NUMBER = r"^(?:[a-z .-]*\d){6,}[a-z ]*$"


def numbering_of(header: str) -> str | None:
    """The numbering that a header or a field's name names, where it is one that we know."""
    folded = fold(header)
    return next((name for name, pattern in _NUMBERINGS.items() if re.search(pattern, folded)), None)


def numbered_columns(table: Table, id_column: str) -> dict[str, str]:
    """The header of the person's own number in each numbering. One that we do not know goes by its header."""
    columns: dict[str, str] = {}
    for header in table.columns:
        heading = read_heading(header)
        is_identifier = heading and heading.meant is Kind.IDENTIFIER and not heading.whose
        if header == id_column or not OTHER_PARTIES.isdisjoint(words_of(header)):
            continue
        if heading and is_identifier and not heading.is_doubtful:
            is_own_number = table[header].count() > 0
        else:
            may_be = (is_identifier or numbering_of(header)) and not _ABOUT_A_NUMBER.search(fold(header))
            is_own_number = bool(may_be) and _holds_numbers(table, header)
        if is_own_number:
            columns.setdefault(numbering_of(header) or fold(header), header)
    return columns


def _holds_numbers(table: Table, header: str) -> bool:
    values = sample(table[header])
    return bool(values.str.contains(_NUMBER).sum() > len(values) / 2)
