"""What column headers mean."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from itertools import permutations, product

from anyascii import anyascii

from pprl.records.header_words import AREAS, FILLERS, FURTHER, JOINING, PEOPLE, SCRIPTS, SUBJECTS, words_of
from pprl.schema.schema import NAMES, Kind

# Headers in their folded form, parted by spaces.
_FIELD_HEADERS = {
    Kind.GIVEN_NAME: "givenname givennames given firstname firstnames first fname forename forenames christianname "
    "namefirst vorname prenom nombre voornaam",
    Kind.SURNAME: "surname lastname last lname familyname family namelast nachname familienname nomdefamille "
    "apellido apellidos achternaam",
    Kind.DATE_OF_BIRTH: "dateofbirth dob birthdate birthday born datebirth birthdt bdate birth "
    "geburtsdatum datedenaissance fechadenacimiento geboortedatum",
    Kind.SEX: "sex gender sexe sexo geschlecht geslacht",
    Kind.STREET: "street address streetaddress address1 addressline1 addr addr1 street1 streetname homeaddress "
    "residentialaddress strasse adresse direccion straat",
    Kind.POSTCODE: "postcode postalcode zip zipcode zip5 postal pcode plz postleitzahl codepostal codigopostal",
    Kind.CITY: "city town suburb locality towncity citytown municipality village ort stadt wohnort ville ciudad",
    Kind.MIDDLE_NAME: "middlename middlenames middle mname middleinitial othernames secondname",
    Kind.PHONE: "phone phonenumber phoneno telephone telephonenumber tel telno mobile mobilephone mobilenumber "
    "cellphone homephone telefon",
    Kind.EMAIL: "email emailaddress mail",
    Kind.IDENTIFIER: "ssn socialsecuritynumber socsecid nhsnumber nhsno nationalid nationalnumber "
    "nationalinsurancenumber nino medicarenumber personnummer bsn",
}


class Piece(StrEnum):
    """A column that holds a part of a field, or several fields."""

    FULL_NAME = "full_name"
    FULL_ADDRESS = "full_address"
    YEAR = "year"
    MONTH = "month"
    DAY = "day"
    UNIT = "unit"
    NUMBER = "number"
    STREET_TYPE = "street_type"
    SECOND_LINE = "second_line"


_PIECE_HEADERS = {
    Piece.FULL_NAME: "fullname name names completename displayname legalname",
    Piece.FULL_ADDRESS: "fulladdress completeaddress",
    Piece.YEAR: "yearofbirth birthyear yob dobyear doby dobyyyy byear",
    Piece.MONTH: "monthofbirth birthmonth mob dobmonth dobm dobmm bmonth",
    Piece.DAY: "dayofbirth birthdayofmonth dobday dobd dobdd bday",
    Piece.UNIT: "flat apartment apt flatnumber unitnumber aptnumber apartmentnumber",
    Piece.NUMBER: "housenumber houseno streetnumber streetno hausnummer buildingnumber",
    Piece.STREET_TYPE: "streettype streetsuffix",
    Piece.SECOND_LINE: "address2 addressline2 addr2 street2",
}
_MEANINGS: dict[str, Kind | Piece] = {word: kind for kind, words in _FIELD_HEADERS.items() for word in words.split()}
_MEANINGS |= {word: piece for piece, words in _PIECE_HEADERS.items() for word in words.split()}
_SUBJECT = r"(?:patient|person|client|customer|member|subject|participant|record|rec|row|local|unique|pat|pt)s?"
_ID = re.compile(rf"(?:{_SUBJECT})?(?:id|identifier|key|uid|uuid)|{_SUBJECT}(?:no|nr|number|num)|mrn|urn")
_REMARK = r"\([^()]*\)|\[[^\[\]]*\]"


@dataclass(frozen=True)
class Heading:
    """What a header says."""

    meant: Kind | Piece
    whose: tuple[str, ...] = ()
    """The words that are left over, such as `mother` or `gp`. A column of the person's own has none."""
    further: str = ""
    """The word that marks the column as a further value, such as `previous` or `2`."""
    is_doubtful: bool = False
    """Whether the header has other meanings too, as `MI` and `CPR` have, so the column's values must bear it out."""


# What follows is looked up word by word, once abbreviations are spelt out and words such as `of` are gone.
_MORE_PHRASES: dict[Kind | Piece, str] = {
    Kind.GIVEN_NAME: "prenoms nombres primernombre primeironome vornamen rufname voornamen fornamn fornavn etunimi "
    "imie imya",
    Kind.SURNAME: "sname nom nomfamille nomusage primerapellido apellidopaterno cognome sobrenome zuname efternamn "
    "etternavn efternavn sukunimi nazwisko prijmeni familiya",
    Kind.DATE_OF_BIRTH: "datenaissance ddn fechanacimiento fnacimiento fechanac datanascita datanascimento gebdatum "
    "gebdate geburtstag fodelsedatum fodselsdato syntymaaika dataurodzenia datumnarozeni datarozhdeniya "
    "chushengriqi shengnianyueri saengnyeonwolil",
    Kind.SEX: "sexatbirth birthsex administrativegender adminsex sesso genero kjonn sukupuoli plec "
    "mf malefemale xingbie seongbyeol",
    Kind.STREET: "addressline add1 addline addline1 rue adressepostale calle domicilio indirizzo endereco anschrift "
    "strassehausnummer adres ulica",
    Kind.POSTCODE: "zipcode5 postnummer postnumber postinumero codicepostale kodpocztowy",
    Kind.CITY: "commune gemeinde woonplaats plaats localidad municipio citta comune cidade miasto miejscowosc gorod",
    Kind.MIDDLE_NAME: "segundonombre otchestvo",
    Kind.PHONE: "cell mobnumber telefono telefone telefoon telefonnummer",
    Kind.EMAIL: "courriel correo correoelectronico",
    Kind.IDENTIFIER: "medicare medicarecard socialsecurity socsec socialinsurance nationalinsurance ninumber "
    "nationalidentifier chinumber healthcardnumber securitesociale pesel codicefiscale ssn4 ssnlast4 ssnlastfour",
    Kind.SUFFIX: "suffix namesuffix generationalsuffix surnamesuffix lastnamesuffix jrsr srjr "
    "gensuffix generationsuffix",
    Kind.BIRTH_ORDER: "birthorder twinorder birthrank birthsequence multiplebirthorder multiplebirthinteger",
    Piece.FULL_NAME: "nomcomplet nombrecompleto nomecompleto patientenname naam xingming shiming seongmyeong fio",
    Piece.SECOND_LINE: "add2 addline2",
    Piece.YEAR: "anneenaissance geburtsjahr",
    Piece.MONTH: "moisnaissance geburtsmonat",
}
_PHRASES = _MEANINGS | {word: meant for meant, words in _MORE_PHRASES.items() for word in words.split()}
_BIRTH_WORDS = "dob birth born birthdate datebirth birthday bdate b geb geburts geboorte naissance nacimiento nac"
_DATE_PART_WORDS = {
    Piece.YEAR: "year yr yyyy yy y jahr jaar annee ano",
    Piece.MONTH: "month mon mth mnth mo mm m monat maand mois mes",
    Piece.DAY: "day dy dd d daymonth tag dag jour dia",
}
_DATE_PART_PHRASES = {
    birth + part: piece
    for piece, parts in _DATE_PART_WORDS.items()
    for birth, part in product(_BIRTH_WORDS.split(), parts.split())
    if len(birth + part) > len("by")  # two letters mean this only beside the other two parts
}
_PHRASES = _DATE_PART_PHRASES | _PHRASES
_DOUBTFUL_HEADERS = {
    Kind.GIVEN_NAME: "fn fnm gn nome",
    Kind.SURNAME: "ln lnm sn",
    Kind.MIDDLE_NAME: "mi mn",
    Kind.DATE_OF_BIRTH: "nele neele bd",
    Kind.SEX: "genre kon gen pol",
    Kind.POSTCODE: "cp cap cep pc",
    Kind.PHONE: "portable handy",
    Kind.IDENTIFIER: "nhs chi nhi ihi sin nir mbi cpr dni cpf",
}
_DOUBTFUL = {word: kind for kind, words in _DOUBTFUL_HEADERS.items() for word in words.split()}
_FURTHER_HEADERS = {
    Heading(Kind.SURNAME, further="second"): "segundoapellido apellidomaterno",
    Heading(Kind.SURNAME, further="maiden"): "maiden maidenname maidensurname maidenlastname nee birthname "
    "birthsurname birthlastname surnameatbirth geburtsname nomnaissance nomjeunefille",
    Heading(Kind.GIVEN_NAME, further="preferred"): "nickname preferredname knownas",
    Heading(Piece.FULL_NAME, further="alias"): "alias aliases aka alsoknownas aliasname",
}
_FURTHER_PHRASES = {word: heading for heading, words in _FURTHER_HEADERS.items() for word in words.split()}
_VAGUE_WORDS = """name names first last given family middle birth born mail postal mob flat nom nombre suffix cell
village ort alias aka maiden nee"""
_VAGUE = frozenset(_VAGUE_WORDS.split())
"""Words that name a field alone, but mean something else beside others, as in `birth weight` or `last visit`."""
_IDLE_WORDS: dict[Kind | Piece, str] = {
    Kind.SURNAME: "name",
    Kind.GIVEN_NAME: "name",
    Kind.DATE_OF_BIRTH: "date",
    Kind.SEX: "code assigned biological recorded stated at birth m f",
    Kind.SUFFIX: "code",
    Kind.STREET: "st line",
    Kind.CITY: "name address",
    Kind.POSTCODE: "code address 5 9",
    Kind.PHONE: "number numero contact day evening",
    Kind.EMAIL: "address adresse contact",
    Kind.IDENTIFIER: "number numero digits",
}
"""Words that add nothing to the name of this field. Nor does a second name for it, as in `town or city`."""
CONTACTS = (Kind.PHONE, Kind.EMAIL)
"""The kinds of field of which people have several at once, so that a second column needs no word like `previous`."""
_NUMBERED = (Kind.SURNAME, Kind.GIVEN_NAME, Piece.FULL_NAME, *CONTACTS)
_DATE_FORMAT = r"(?i)(?:[\W_]?(?:dd|mm|tt|jj|(?:yy|cc|jj|aa)?(?:yy|jj|aa))){3}$"
_LONGEST_PHRASE = 3
_LONGEST_HEADER = 99


def fold(header: str) -> str:
    """A header without case, accents, spaces or punctuation, so that `Last Name` equals `LAST_NAME`."""
    return re.sub(r"[^a-z0-9]", "", anyascii(header).lower()) or header


def meaning(header: str) -> Kind | Piece | None:
    """What a header names, if it is of the person's own and first value."""
    heading = read_heading(header)
    return heading.meant if heading and heading == Heading(heading.meant) else None


def usual_meaning(header: str) -> Kind | Piece | None:
    """What one of the usual headers names. A remark in brackets and a prefix such as `patient` do not count."""
    folded = fold(re.sub(_REMARK, "", header))
    without_subject = re.sub(rf"^{_SUBJECT}", "", folded)
    return _MEANINGS.get(folded) or _MEANINGS.get(without_subject)


def usual_header(heading: Heading) -> str:
    """A header that says the same of the person's own column."""
    name = heading.meant.value
    if isinstance(heading.meant, Piece):
        name = _PIECE_HEADERS[heading.meant].split()[0]
    return f"{heading.further} {name}".strip()


@lru_cache(maxsize=4096)
def read_heading(header: str) -> Heading | None:
    """The field that a header names, whoever's it is."""
    if usual := usual_meaning(header):
        return Heading(usual)
    if len(header) > _LONGEST_HEADER:
        return None
    header = re.sub(_DATE_FORMAT, "", re.sub(_REMARK, "", header))
    if doubtful := _DOUBTFUL.get(re.sub(rf"^{_SUBJECT}", "", fold(header))):
        return Heading(doubtful, is_doubtful=True)
    words = [word for word in words_of(header) if word not in SUBJECTS]
    if words in (["husband"], ["wife"]):
        return Heading(Piece.FULL_NAME, tuple(words))
    heading = _best_reading([word for word in words if word not in SCRIPTS])
    return heading if heading and heading.meant in (*NAMES, Piece.FULL_NAME) else _best_reading(words)


def _best_reading(words: list[str]) -> Heading | None:
    return min(_readings(words), key=lambda heading: len(heading.whose), default=None)


def _readings(words: list[str]) -> Iterator[Heading]:
    """A heading for each run of words that names a field: the longest first, and of two the later."""
    telling = [word for word in words if word not in FILLERS]
    for length in range(_LONGEST_PHRASE, 0, -1):
        for start in range(len(telling) - length, -1, -1):
            phrase = telling[start : start + length]
            others = set(words) - {*phrase, *JOINING}
            if "".join(phrase) in _VAGUE and not _is_clear(phrase[0], others, is_last=start + length == len(telling)):
                continue
            if heading := _phrase_heading(phrase):
                yield _qualified(heading, telling[:start] + telling[start + length :])


def _is_clear(vague_word: str, others: set[str], *, is_last: bool) -> bool:
    """Whether a vague word names a field, beside the header's other words.

    `name` is a person's in `mother's name` and `former name`, but not in `drug name`. `first` is a name in
    `wife first`, but not in `first wife`.
    """
    if vague_word in ("name", "alias", "aka"):
        return others <= FURTHER | PEOPLE | set("123456789")
    if vague_word == "nom" or (vague_word in ("first", "given", "last") and is_last):
        return others <= PEOPLE
    if vague_word == "village":
        return others <= FILLERS | {"name"}
    return not others


def _phrase_heading(phrase: list[str]) -> Heading | None:
    """What a phrase names.

    Words may come in any order, as in `date birth`. Letters may not: `dob_m` is a month, and `m_dob` is not.
    """
    has_letter = any(len(word) == 1 and word.isalpha() for word in phrase)
    for words in [tuple(phrase)] if has_letter else permutations(phrase):
        joined = "".join(words)
        if joined in _FURTHER_PHRASES:
            return _FURTHER_PHRASES[joined]
        if meant := _PHRASES.get(joined):
            return Heading(meant)
    return None


def _qualified(heading: Heading, rest: list[str]) -> Heading:
    """Sort the words around a field's name into those that mark a further value and those that say whose it is."""
    idle = [*_IDLE_WORDS.get(heading.meant, "").split(), "1"]
    rest = [word for word in rest if word not in idle and _PHRASES.get(word) is not heading.meant]
    if heading.meant is Kind.GIVEN_NAME and rest in (["2"], ["second"]):
        return Heading(Kind.MIDDLE_NAME)
    # `address 3` is a line of the address, but `previous address 3` is another one.
    counts_values = heading.meant in _NUMBERED or not FURTHER.isdisjoint(rest)
    further = [word for word in rest if word in FURTHER or (word.isdigit() and counts_values)]
    if heading.meant not in CONTACTS and "work" in further:
        further.remove("work")  # colleagues share that address
    whose = tuple(word for word in rest if word not in further)
    return Heading(heading.meant, whose, " ".join([heading.further, *further]).strip())


def names_an_id(header: str) -> bool:
    """Whether a header, such as `MRN` or `Patient No`, names the owner's own ID of a record."""
    return _ID.fullmatch(fold(header)) is not None


def names_an_area(header: str) -> bool:
    """Whether a header, such as `parish` or `district_code`, names the area in which the person lives."""
    words = set(words_of(header)) - SUBJECTS - {"name", "code", "id", "number", "place"}
    return not AREAS.isdisjoint(words) and words <= AREAS | FILLERS


def is_known(header: str) -> bool:
    return meaning(header) is not None or names_an_id(header)
