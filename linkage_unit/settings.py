"""`unit.toml`: where the unit keeps its tables, and how much each party may ask of it."""

from typing import Annotated, ClassVar

from pydantic import Field, PositiveFloat, PositiveInt

from pprl.core.documents import Document, Part
from pprl.core.errors import LimitError
from pprl.schema.schema import MAX_FILTER_BITS

FILE_NAME = "unit.toml"
_GIB = 2**30


class Limits(Part):
    records: PositiveInt = 200_000_000
    """The most rows that one submission may have."""
    filter_bits: PositiveInt = MAX_FILTER_BITS
    upload_gib: PositiveFloat = 100
    streams: PositiveInt = 8
    """How many calls one party may have open at once."""
    calls_per_second: PositiveFloat = 50
    stall_seconds: PositiveFloat = 120
    """How long a call may wait for its caller to send or read a message."""

    def check_upload_size(self, size_in_bytes: int) -> None:
        if size_in_bytes > self.upload_gib * _GIB:
            raise LimitError(
                f"This unit takes uploads of at most {self.upload_gib:g} GiB. "
                "Its operator can raise upload_gib in unit.toml."
            )


class UnitSettings(Document):
    noun: ClassVar[str] = "unit settings file"

    database: Annotated[str | None, Field(repr=False)] = None
    """A PostgreSQL URL, or none for SQLite in the unit's folder."""
    limits: Limits = Limits()
