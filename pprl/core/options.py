"""The choices that commands offer. This module imports nothing heavy, so that `--help` is quick."""

from enum import StrEnum
from ipaddress import ip_address
from typing import Self

from pprl.core.errors import InputError, LimitError


class Choice(StrEnum):
    """A word that people type. Its case does not matter, and `_` is as good as `-`."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        typed = str(value).strip().lower().replace("_", "-")
        return next((choice for choice in cls if choice.replace("_", "-") == typed), None)


class Profile(Choice):
    """How records are encoded."""

    BLIND = "blind"
    MUTUAL = "mutual"
    STANDARD = "standard"
    FIELDS = "fields"
    HARDENED = "hardened"

    @classmethod
    def named(cls, name: str | None) -> "Profile | None":
        """The profile that a program or a form has named, if it has named one."""
        if name and name not in list(cls):
            raise InputError(f"The profile is one of {', '.join(cls)}.")
        return cls(name) if name else None


class DateOrder(Choice):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


class NameOrder(Choice):
    """How a column of full names writes those that have no comma."""

    GIVEN_FIRST = "given-first"
    FAMILY_FIRST = "family-first"
    TWO_SURNAMES = "two-surnames"
    PATRONYMIC = "patronymic"


class Inclusion(Choice):
    """Whose payload is included in the study."""

    LINKED = "linked"
    LINKED_TO_ALL = "linked-to-all"
    COHORT = "cohort"
    ALL = "all"


class OwnersLearn(Choice):
    """What each owner is told about its own rows."""

    LINK_IDS = "link-ids"
    MATCHES = "matches"
    NOTHING = "nothing"


class Publication(Choice):
    """When the parties can fetch a finished run."""

    AT_ONCE = "at-once"
    AFTER_REVIEW = "after-review"


class Role(Choice):
    OWNER = "owner"
    RESEARCHER = "researcher"
    UNIT = "unit"


class Format(Choice):
    """The file format of a table that is written. The last two are those of Stata and SPSS."""

    CSV = "csv"
    XLSX = "xlsx"
    PARQUET = "parquet"
    DTA = "dta"
    SAV = "sav"


MAX_OWNERS = 64
"""A cluster keeps one bit for each owner, in a word of 64 bits."""
LOOPBACK = "127.0.0.1:7443"
"""Where a unit serves unless it is told otherwise."""


def is_loopback(address: str) -> bool:
    """Whether a HOST:PORT, which may follow a scheme such as tcp://, surely leads to this machine."""
    host = address.split("://", 1)[-1].rsplit(":", 1)[0].strip("[]")
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_owner_count(count: int) -> None:
    """Refuse more owners than a linkage takes. Call this before any file is read."""
    if count > MAX_OWNERS:
        raise LimitError(f"One linkage takes at most {MAX_OWNERS} owners or files, and this one has {count:,}.")
