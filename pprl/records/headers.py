"""What column headers mean."""

import re

from anyascii import anyascii

from pprl.encoding.schema import Kind

_SYNONYMS = {
    Kind.GIVEN_NAME: "givenname givennames given firstname firstnames first fname forename forenames christianname "
    "namefirst vorname prenom nombre voornaam",
    Kind.SURNAME: "surname lastname last lname familyname family namelast nachname familienname nomdefamille "
    "apellido apellidos achternaam",
    Kind.DATE_OF_BIRTH: "dateofbirth dob birthdate birthday born datebirth birthdt bdate birth yearofbirth birthyear "
    "yob geburtsdatum datedenaissance fechadenacimiento geboortedatum",
    Kind.SEX: "sex gender sexe sexo geschlecht geslacht",
    Kind.STREET: "street address streetaddress address1 addressline1 addr addr1 street1 streetname homeaddress "
    "residentialaddress strasse adresse direccion straat",
    Kind.POSTCODE: "postcode postalcode zip zipcode zip5 postal pcode plz postleitzahl codepostal codigopostal",
    Kind.CITY: "city town suburb locality towncity citytown municipality village ort stadt wohnort ville ciudad",
}
_KINDS = {word: kind for kind, words in _SYNONYMS.items() for word in words.split()}
_SUBJECT = r"(?:patient|person|client|customer|member|subject|participant|record|rec|row|local|unique|pat|pt)s?"
_ID = re.compile(rf"(?:{_SUBJECT})?(?:id|identifier|key|uid|uuid)|{_SUBJECT}(?:no|nr|number|num)|mrn|urn")


def fold(header: str) -> str:
    """A header without case, accents, spaces or punctuation, so that `Last Name` equals `LAST_NAME`."""
    return re.sub(r"[^a-z0-9]", "", anyascii(header).lower()) or header


def kind_of(header: str) -> Kind | None:
    """The kind of field that a header names. A remark in brackets and a prefix such as `patient` do not count."""
    folded = fold(re.sub(r"\(.*\)|\[.*\]", "", header))
    return _KINDS.get(folded) or _KINDS.get(re.sub(rf"^{_SUBJECT}", "", folded))


def names_an_id(header: str) -> bool:
    return _ID.fullmatch(fold(header)) is not None


def is_known(header: str) -> bool:
    return kind_of(header) is not None or names_an_id(header)
