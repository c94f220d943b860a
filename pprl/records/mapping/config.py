"""What an owner says about its file, where the file cannot speak for itself."""

from typing import ClassVar

from pydantic import Field, field_validator

from pprl.core.documents import Document
from pprl.core.options import DateOrder, NameOrder
from pprl.records.cleaning.lookups import SEXES
from pprl.records.headers import fold

ABSENT = "-"
"""The sign that stands in place of a header where the file lacks the field."""


class ColumnMapping(Document):
    noun: ClassVar[str] = "mapping"
    current_version: ClassVar[int] = 3

    sheet: str | None = None
    id_column: str | None = None
    date_order: DateOrder | None = None
    columns: dict[str, str] = Field(default_factory=dict)
    """The header of each field, `full_name` or `full_address`.

    Several are joined by `+`, and `-` says there is none.
    """
    sex_codes: dict[str, str] = Field(default_factory=dict)
    further_columns: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The headers of each field's further values, written as in `columns`.

    The first of each field go together, and so do the second.
    """
    repeated_ids: bool = False
    """Whether rows with one ID are one person."""
    encoding: str | None = None
    """The character encoding of a text file."""
    layout: dict[str, str] = Field(default_factory=dict)
    """The first and last character of each column of fixed-width text, counted from 1, as in `9-28`."""
    roles: tuple[str, ...] = ()
    """The word that marks the columns of each person to read, such as `mother`, where a row holds several people."""
    name_order: NameOrder | None = None
    """The order of the parts of a full name. Without it, each column's values decide."""
    payload: dict[str, str] = Field(default_factory=dict)
    """The header that a payload file has for each column that a study's terms name."""

    @field_validator("sex_codes")
    @classmethod
    def _known_sexes(cls, codes: dict[str, str]) -> dict[str, str]:
        codes = {code.strip().lower(): sex.strip().lower() for code, sex in codes.items()}
        if not set(codes.values()) <= {*SEXES, "unknown"}:
            raise ValueError("each code means m, f, x or unknown")
        return codes

    @field_validator("roles")
    @classmethod
    def _distinct_words(cls, roles: tuple[str, ...]) -> tuple[str, ...]:
        """The roles in lower case, since a role becomes a part of IDs."""
        roles = tuple(role.strip().lower() for role in roles)
        if len(set(roles)) < len(roles) or not all(any(map(str.isalpha, role)) for role in roles):
            raise ValueError("each role is a word such as mother, and is given once")
        return roles

    @property
    def absent(self) -> list[str]:
        """The fields that the owner says the file lacks."""
        return [name for name, given in self.columns.items() if given == ABSENT]

    def payload_header(self, name: str) -> str:
        """The header under which the file has the column that the terms call so."""
        return next((header for approved, header in self.payload.items() if fold(approved) == fold(name)), name)

    def over(self, fallback: "ColumnMapping") -> "ColumnMapping":
        """These settings, and those of `fallback` where these say nothing."""
        given = {name: value for name, value in self if value}
        given["columns"] = fallback.columns | self.columns
        still_further = {name: more for name, more in fallback.further_columns.items() if name not in self.columns}
        given["further_columns"] = still_further | self.further_columns
        return fallback.model_copy(update=given)
