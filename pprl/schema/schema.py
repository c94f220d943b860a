"""The schema: which fields go into a filter, and how much of it each may fill."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field as Setting
from pydantic import StringConstraints, model_validator

from pprl.core.documents import Document, Label, Part, refused_with
from pprl.core.options import Choice, Profile
from pprl.schema.pieces import Key

LATEST_ENCODING_VERSION: Literal[2] = 2

MIN_FILTER_BITS = 64
DEFAULT_FILTER_BITS = 1024
MAX_FILTER_BITS = 8192
MAX_FIELDS = 24


class Kind(Choice):
    """What a field holds, which decides how it is cleaned and cut into tokens."""

    GIVEN_NAME = "given_name"
    SURNAME = "surname"
    DATE_OF_BIRTH = "date_of_birth"
    SEX = "sex"
    STREET = "street"
    POSTCODE = "postcode"
    CITY = "city"
    MIDDLE_NAME = "middle_name"
    PHONE = "phone"
    EMAIL = "email"
    IDENTIFIER = "identifier"
    TEXT = "text"
    SUFFIX = "suffix"
    """Sr, Jr, III and so on, which tell a father from his son."""
    BIRTH_ORDER = "birth_order"
    """A person's place among twins or triplets."""


class Relative(Choice):
    """Whose name a field holds, if it is not the person's own."""

    MOTHER = "mother"
    FATHER = "father"
    GUARDIAN = "guardian"
    SPOUSE = "spouse"


class DateParts(Choice):
    """How much of a birth date the owners have."""

    YEAR = "year"
    YEAR_MONTH = "year-month"
    WHOLE = "whole"


class Phonetic(Choice):
    SOUNDEX = "soundex"
    NYSIIS = "nysiis"
    DOUBLE_METAPHONE = "double-metaphone"
    NONE = "none"


NAMES = (Kind.GIVEN_NAME, Kind.SURNAME, Kind.MIDDLE_NAME)
SWAPPABLE = (Kind.GIVEN_NAME, Kind.SURNAME)
"""Names that get typed into each other's columns."""
MARKS = (Kind.SUFFIX, Kind.BIRTH_ORDER)
"""Kinds that few people have. They tell relatives apart, and their agreement says little."""
WHOLE_VALUES = (Kind.SEX, Kind.IDENTIFIER, *MARKS)
"""Kinds whose one token is the value."""
WITHOUT_GRAMS = (Kind.DATE_OF_BIRTH, *WHOLE_VALUES)
"""Kinds whose tokens are not q-grams."""

# The hard non-matches share a home, so the whole address weighs less than a given name or a birth date with it.
DEFAULT_BITS = {
    Kind.GIVEN_NAME: 170,
    Kind.SURNAME: 140,
    Kind.DATE_OF_BIRTH: 190,
    Kind.SEX: 15,
    Kind.STREET: 90,
    Kind.POSTCODE: 55,
    Kind.CITY: 35,
    Kind.MIDDLE_NAME: 50,
    Kind.PHONE: 50,
    Kind.EMAIL: 70,
    Kind.IDENTIFIER: 160,
    Kind.SUFFIX: 15,
    Kind.BIRTH_ORDER: 15,
}
RELATIVE_BITS = 45
"""The budget of a relative's name. It is small, since siblings share their parents."""
HALF_FULL = 695
"""The number of draws that leave a 1,024-bit filter about half full."""

_MAX_DRAWS_PER_BIT = 2
"""The most draws that a schema may have for each bit. Two already set 86% of a filter."""

MAX_DIFFUSION = 64


class Field(Part):
    name: Label
    kind: Kind
    bits: Annotated[int, Setting(ge=1, le=MAX_FILTER_BITS)]
    """The field's budget: how many positions one value draws, and so how much the field weighs."""
    q: Annotated[int, Setting(ge=1, le=5)] | None = None
    """The length of the field's q-grams, if not the usual one for its kind."""
    phonetic: Phonetic | None = None
    """The method that encodes the sound of a name. It is Soundex unless another is given."""
    relative: Relative | None = None
    """The relative whose given name or surname the field holds, if it is not the person's own."""
    maiden: bool = Setting(default=False, exclude_if=lambda maiden: not maiden)
    """Whether the field holds the surname that the relative was born with."""
    date_parts: DateParts = Setting(default=DateParts.WHOLE, exclude_if=lambda parts: parts is DateParts.WHOLE)
    """The parts of a birth date that every owner has. Match-keys are made of these."""

    @model_validator(mode="after")
    def _settings_suit_the_kind(self) -> Self:
        if self.relative and self.kind not in SWAPPABLE:
            raise ValueError("only a given_name or a surname can be a relative's")
        if self.maiden and not (self.relative and self.kind is Kind.SURNAME):
            raise ValueError(
                "only a relative's surname can be marked as maiden; "
                "give a person's own maiden name as a further column of their surname"
            )
        if self.date_parts is not DateParts.WHOLE and self.kind is not Kind.DATE_OF_BIRTH:
            raise ValueError("only a date_of_birth has date_parts")
        return self

    @property
    def gram_length(self) -> int:
        if self.q:
            return self.q
        return 3 if self.kind in (Kind.TEXT, Kind.EMAIL) else 2


_Word = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^\s*[A-Za-z0-9]{1,40}\s*$")]


class Lookups(Part):
    """The tables behind cleaning. A schema's entries are added to the built-in ones."""

    missing: tuple[_Word, ...] = ()
    titles: tuple[_Word, ...] = ()
    suffixes: tuple[_Word, ...] = ()
    particles: tuple[_Word, ...] = ()
    nicknames: dict[_Word, _Word] = Setting(default_factory=dict)
    street_words: dict[_Word, _Word] = Setting(default_factory=dict)


class Hardening(Part):
    """Steps that follow the Bloom filter, in this order."""

    match_keys: bool = False
    """Whether to encode an exact keyed hash of each of several sets of fields, in place of q-grams."""
    salt: Label | None = None
    """The field whose value, or for a date whose year, chooses a secret order of the bits."""
    fold: Annotated[int, Setting(ge=0, le=3)] = 0
    """How many times the filter's halves are XORed together."""
    rule_90: bool = False
    """Replace each bit with the XOR of its two neighbours."""
    diffusion: Annotated[int, Setting(ge=0, le=MAX_DIFFUSION)] = 0
    """How many secretly chosen bits are XORed into each bit."""
    balance: bool = False
    """Add the filter's complement, so that every filter has the same number of ones."""
    flip: Annotated[float, Setting(ge=0, le=0.4)] = 0
    """The chance with which each bit is inverted."""


NO_HARDENING = Hardening()


class Schema(Document):
    noun: ClassVar[str] = "schema"
    current_version: ClassVar[int] = 3

    profile: Profile | None = None
    """The profile, or None to leave it open for `settle_profile`. Every manifest that was ever written names one."""
    encoding_version: Literal[1, 2] = 1
    """The version of the way from a record to what is sent.

    Owners can be linked only if they encode under the same one.
    """
    filter_bits: Annotated[int, Setting(ge=MIN_FILTER_BITS, le=MAX_FILTER_BITS)] = DEFAULT_FILTER_BITS
    id_column: Label | None = None
    fields: Annotated[tuple[Field, ...], Setting(min_length=1, max_length=MAX_FIELDS)]
    validation_field: Label | None = None
    """The name of an identifier that is used only to judge the links. It is never among `fields`."""
    lookups: Lookups | None = None
    hardening: Hardening | None = None
    match_keys: tuple[Annotated[Key, refused_with("must list terms of one or two pieces")], ...] | None = None
    """The match-keys of a project's terms. Where none are listed, they are chosen for the fields."""

    @model_validator(mode="before")
    @classmethod
    def _set_the_validation_field_apart(cls, values: Any) -> Any:
        """Drop the validation identifier from `fields`, so that whoever marks it need not delete its entry too."""
        if not isinstance(values, Mapping) or not isinstance(values.get("fields"), list):
            return values
        marked = str(values.get("validation_field") or "").casefold()

        def is_marked(entry: object) -> bool:
            if not isinstance(entry, Mapping):
                return False
            return str(entry.get("kind")).casefold() == Kind.IDENTIFIER and str(entry.get("name")).casefold() == marked

        return {**values, "fields": [entry for entry in values["fields"] if not is_marked(entry)]} if marked else values

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        problems = [*self._problems_with_fields(), *self._problems_with_hardening()]
        if problems:
            raise ValueError("; ".join(problems))
        return self

    def _problems_with_fields(self) -> Iterator[str]:
        names = Counter(field.name.casefold() for field in self.fields)
        for name, count in names.items():
            if count > 1:
                yield f"the field '{name}' appears twice"
        if self.encoding_version == 1 and any(field.kind in MARKS for field in self.fields):
            yield "a suffix or a birth order needs encoding_version = 2"
        if self.encoding_version == 1 and self.own_fields != self.fields:
            yield "a relative's name needs encoding_version = 2"
        if self.validation_field and self.encoding_version == 1:
            yield "a validation_field needs encoding_version = 2"
        if self.validation_field and self.validation_field.casefold() in (*names, (self.id_column or "").casefold()):
            yield "the validation_field must be an identifier, and can be neither linked on nor the ID column"
        kinds_so_far = set()
        for field in self.fields:
            if not field.relative and (field.kind, True) in kinds_so_far:
                yield f"the person's own '{field.name}' must come before the relatives' names"
            kinds_so_far.add((field.kind, bool(field.relative)))
        if self.id_column and self.id_column.casefold() in names:
            yield "the ID column cannot also be a field"
        if self.total_bits > _MAX_DRAWS_PER_BIT * self.filter_bits:
            yield (
                f"the fields' {self.total_bits} bits would fill nearly all of a {self.filter_bits}-bit filter; "
                f"aim for {self.filter_bits * HALF_FULL // DEFAULT_FILTER_BITS} in all"
            )

    def _problems_with_hardening(self) -> Iterator[str]:
        steps = self.steps
        if steps.salt and steps.salt not in (field.name for field in self.fields):
            yield f"the salt '{steps.salt}' is not the name of a field; name one of the schema's fields"
        folded_bits, left_over = divmod(self.filter_bits, 2**steps.fold)
        if left_over or folded_bits < MIN_FILTER_BITS or self.length > MAX_FILTER_BITS:
            yield (
                "folding must halve the filter evenly, "
                f"and it must end with {MIN_FILTER_BITS} to {MAX_FILTER_BITS:,} bits"
            )

    @property
    def own_fields(self) -> tuple[Field, ...]:
        """The fields that describe the person, without those that name a relative."""
        return tuple(field for field in self.fields if not field.relative)

    @property
    def validation(self) -> Field | None:
        """The validation identifier, as a field to read and clean."""
        if not self.validation_field:
            return None
        return Field(name=self.validation_field, kind=Kind.IDENTIFIER, bits=DEFAULT_BITS[Kind.IDENTIFIER])

    @property
    def fields_read(self) -> tuple[Field, ...]:
        """All that is read from an owner's file: the fields that are linked on, and any validation identifier."""
        return (*self.fields, self.validation) if self.validation else self.fields

    def under(self, profile: Profile, **settings: object) -> "Schema":
        """The same fields under another profile's name. Only `settle_profile` sees to it that they suit the profile."""
        values = {**dict(self), "profile": profile, **settings}
        return Schema.checked(values, f"The schema does not suit the {profile} profile")

    @property
    def length(self) -> int:
        """The number of bits in a filter as it is sent, after hardening."""
        folded_bits = self.filter_bits >> self.steps.fold
        return 2 * folded_bits if self.steps.balance else folded_bits

    @property
    def steps(self) -> Hardening:
        """The hardening, with every step switched off if the schema has none."""
        return self.hardening or NO_HARDENING

    @property
    def total_bits(self) -> int:
        return sum(field.bits for field in self.fields)
