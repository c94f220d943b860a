"""The choices that commands offer. This module imports nothing heavy, so that `--help` is quick."""

from enum import StrEnum


class Profile(StrEnum):
    STANDARD = "standard"
    FIELDS = "fields"


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


class Admission(StrEnum):
    LINKED = "linked"
    LINKED_TO_ALL = "linked-to-all"
    COHORT = "cohort"
    ALL = "all"


class OwnersLearn(StrEnum):
    LINK_IDS = "link-ids"
    MATCHES = "matches"
    NOTHING = "nothing"
