"""Columns whose names alone show that no owner may ever release them. Terms that approve one are refused early."""

from collections.abc import Iterator

from pprl.agreement.manifest import Manifest
from pprl.agreement.studies.terms import DATE_FORMS, Form, OwnerPayloadTerms
from pprl.core.errors import InputError
from pprl.records.headers import Piece, fold, meaning
from pprl.schema.schema import NAMES, Kind, Schema

_DIRECT_IDENTIFIERS = (*NAMES, Kind.STREET, Kind.PHONE, Kind.EMAIL, Kind.IDENTIFIER, Piece.FULL_ADDRESS)
NO_HOUSEHOLD_KEYS = (*NAMES, Piece.FULL_NAME, Kind.DATE_OF_BIRTH)


def header_identifies(header: str, schema: Schema) -> bool:
    header_meaning = meaning(header)
    linked_on = any(fold(header) == fold(field.name) or header_meaning is field.kind for field in schema.fields_read)
    # A bare "name" may be that of a drug or a ward, so its values decide.
    full_name = header_meaning is Piece.FULL_NAME and fold(header) != "name"
    return linked_on or full_name or header_meaning in _DIRECT_IDENTIFIERS


def check_releasable(manifest: Manifest, in_force: Manifest | None = None) -> None:
    """Refuse terms that the payload guard would refuse. What is `in_force` already does not stop an amendment."""
    known = set(_problems(in_force)) if in_force else set()
    if problems := [problem for problem in _problems(manifest) if problem not in known]:
        raise InputError.listing("These terms could never be met", problems)


def _problems(manifest: Manifest) -> Iterator[str]:
    for name, study in manifest.studies.items():
        for owner in study.payload:
            for header in _identifying_headers(study.of(owner), manifest.encoding):
                yield f"{owner}'s column '{header}' identifies people, so it cannot go to {name} in that way"


def _identifying_headers(terms: OwnerPayloadTerms, schema: Schema) -> Iterator[str]:
    def identifies(header: str, *, unless: tuple[Kind, ...]) -> bool:
        fields = tuple(field for field in schema.fields_read if field.kind not in unless)
        is_id = schema.id_column is not None and fold(header) == fold(schema.id_column)
        return is_id or header_identifies(header, schema.model_copy(update={"fields": fields}))

    for name in terms.payload:
        column = terms.columns.get(name)
        header = (column and column.source) or name
        if column is None:
            is_refused = identifies(header, unless=(Kind.SEX,))
        elif column.form in DATE_FORMS:
            is_refused = identifies(header, unless=(Kind.DATE_OF_BIRTH,) if column.form is Form.YEAR else ())
        else:
            is_refused = column.form is Form.HOUSEHOLD and meaning(header) in NO_HOUSEHOLD_KEYS
        if is_refused:
            yield header
    # A filter may show these fields coarsely. The owner's guard judges its range or its prefixes.
    may_be_coarse = (Kind.SEX, Kind.DATE_OF_BIRTH, Kind.POSTCODE)
    yield from (header for header in terms.rows if identifies(header, unless=may_be_coarse))
