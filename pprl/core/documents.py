"""The base of every versioned JSON or TOML format."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import pydantic
import tomli_w

from pprl.core.diagnostics import describe_setting
from pprl.core.errors import InputError
from pprl.core.file_kinds import naming_wrong_kind
from pprl.core.files import write_file
from pprl.core.text import decode
from pprl.core.toml import parse_toml

FIRST_VERSION = 1
MAX_DOCUMENT_BYTES = 2 << 20

_PROBLEMS_SHOWN = 10
_PROBLEM_CHARACTERS = 400

_VERSION_NUMBER = pydantic.TypeAdapter(pydantic.PositiveInt)


def read_text(path: Path, encoding: str | None = None) -> str:
    """The text of a file that was saved as UTF-8, UTF-16, or else in the given encoding or Windows-1252."""
    return decode(path.read_bytes(), str(path), encoding).text


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must not hold line breaks or control characters")
    return text


Label = Annotated[str, pydantic.Field(min_length=1, max_length=200), pydantic.AfterValidator(_printable)]
"""A name that one party writes and another is shown."""


def refused_with(advice: str) -> pydantic.WrapValidator:
    """An annotation that gives this advice for whatever is wrong with a setting, where its type says too little."""

    def validate(value: object, validate_type: pydantic.ValidatorFunctionWrapHandler) -> object:
        try:
            return validate_type(value)
        except pydantic.ValidationError:
            raise ValueError(advice) from None

    return pydantic.WrapValidator(validate)


class _TooNewError(ValueError):
    """A later release wrote the document, so whatever else seems wrong with it may be right."""


class Part(pydantic.BaseModel):
    """An immutable part of a document. An unknown setting is refused, since it is usually a misspelt one."""

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        ser_json_bytes="hex",
        val_json_bytes="hex",
        ser_json_inf_nan="constants",
        hide_input_in_errors=True,
    )

    @classmethod
    def checked(cls, values: Any, subject: str) -> Self:
        """Build from plain values, or report every problem with them."""
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            raise InputError.listing(subject, _problems(error)) from None


class Document(Part):
    """A stored or exchanged format. It is written at its current version, and read from that or any earlier one.

    So a field that a later version adds needs a default, which means what a document without the field meant.
    """

    noun: ClassVar[str]
    """What messages call this kind of document."""
    current_version: ClassVar[int] = FIRST_VERSION

    @pydantic.model_serializer(mode="wrap")
    def _write_version(
        self, write_fields: pydantic.SerializerFunctionWrapHandler, how: pydantic.SerializationInfo
    ) -> Any:
        if how.exclude_defaults:  # such a listing of settings is for people, and is never read back
            return write_fields(self)
        return {"version": self.current_version} | write_fields(self)

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _read_any_version(cls, values: Any, validate: pydantic.ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(values, Mapping):
            return validate(values)
        fields = dict(values)
        cls._known_version(fields.pop("version", FIRST_VERSION))
        return validate(fields)

    @classmethod
    def _known_version(cls, stated: object) -> int:
        try:
            version = _VERSION_NUMBER.validate_python(stated)
        except pydantic.ValidationError:
            raise ValueError(f"its version must be a whole number, {FIRST_VERSION} or more") from None
        if version > cls.current_version:
            raise _TooNewError(
                f"this release reads the {cls.noun} format up to version {cls.current_version}, not {version}; "
                "upgrade pprl-suite"
            )
        return version

    @classmethod
    def from_json(cls, text: str | bytes, source: str) -> Self:
        """Read a document from JSON. `source` names the text in an error, at the start of a sentence."""
        try:
            return cls.model_validate_json(text)
        except pydantic.ValidationError as error:
            raise InputError.listing(f"{source} is not a valid {cls.noun}", _problems(error)) from None

    @classmethod
    def load(cls, path: Path) -> Self:
        with naming_wrong_kind(path, cls.noun):
            return cls.from_json(cls._read_file(path), str(path))

    @classmethod
    def load_toml(cls, path: Path) -> Self:
        with naming_wrong_kind(path, cls.noun):
            values = parse_toml(cls._read_file(path), str(path))
            return cls.checked(values, f"{path} is not a valid {cls.noun}")

    @classmethod
    def _read_file(cls, path: Path) -> str:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise InputError(f"{path} is too large to be a {cls.noun}: the limit is {MAX_DOCUMENT_BYTES >> 20} MiB.")
        return read_text(path)

    def to_json(self) -> bytes:
        return json.dumps(self.model_dump(mode="json"), indent=1).encode() + b"\n"

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(mode="json", exclude_none=True))

    def save(self, path: Path, *, private: bool = False) -> None:
        write_file(path, self.to_json(), private=private)


def _problems(error: pydantic.ValidationError) -> list[str]:
    problems = error.errors(include_url=False, include_input=False)
    for problem in problems:
        cause = problem.get("ctx", {}).get("error")
        if isinstance(cause, _TooNewError):
            return [str(cause)]
    # A list whose items were refused is also reported as too short, which would mislead.
    with_faulty_items = {problem["loc"][:end] for problem in problems for end in range(len(problem["loc"]))}
    problems = [one for one in problems if one["type"] != "too_short" or one["loc"] not in with_faulty_items]
    shown = [describe_setting(problem)[:_PROBLEM_CHARACTERS] for problem in problems[:_PROBLEMS_SHOWN]]
    if len(problems) > _PROBLEMS_SHOWN:
        shown.append(f"and {len(problems) - _PROBLEMS_SHOWN:,} more")
    return shown
