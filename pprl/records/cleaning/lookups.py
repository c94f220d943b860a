"""The look-up tables of encoding version 1.

They are frozen, down to the order of the words and whether a table is a list or a string. The compatibility tag hashes
them, so any change would stop owners from submitting to their projects. A project adds words of its own in its schema.
"""

from functools import cache

from cryptography.hazmat.primitives import hashes
from nicknames import NickNamer

from pprl.core.errors import PprlError
from pprl.records.cleaning.tables import CleaningTables
from pprl.schema.schema import Lookups

MISSING = ["", "na", "unknown", "unk", "null", "none", "nan", "nil", "missing", "notknown", "notstated", "notrecorded"]
MISSING += ["notavailable", "notapplicable", "notgiven", "nofixedabode", "nfa"]
"""Spellings of "no value", without case, spaces or punctuation."""

ALSO_NAMES = ["na", "nan", "nil", "null"]
"""Spellings of "no value" that are also people's names."""

SEXES = {
    **dict.fromkeys(["m", "male", "man", "boy", "masculine", "masculin", "mannlich"], "m"),
    **dict.fromkeys(["f", "female", "woman", "girl", "w", "feminine", "feminin", "weiblich"], "f"),
    **dict.fromkeys(["x", "o", "other", "intersex", "nonbinary", "diverse", "divers", "d"], "x"),
}

STREET_WORDS = {
    "alley": "aly",
    "apartment": "apt",
    "av": "ave",
    "avenue": "ave",
    "boulevard": "blvd",
    "circle": "cir",
    "circuit": "cct",
    "close": "cl",
    "court": "ct",
    "cr": "cres",
    "crescent": "cres",
    "drive": "dr",
    "east": "e",
    "gardens": "gdns",
    "grove": "gr",
    "highway": "hwy",
    "lane": "ln",
    "mount": "mt",
    "north": "n",
    "parade": "pde",
    "parkway": "pkwy",
    "place": "pl",
    "road": "rd",
    "saint": "st",
    "south": "s",
    "square": "sq",
    "str": "st",
    "strasse": "st",
    "street": "st",
    "suite": "ste",
    "terrace": "tce",
    "west": "w",
}

STREET_TYPES = "aly ave blvd cct cir cl cres ct dr gdns gr hwy ln pde pkwy pl rd sq st tce way"
UNIT_WORDS = "apt flat ste unit room"

TITLES = "mr mrs ms miss mx dr doctor prof professor rev sir dame lady lord master mme mlle herr frau sra"
SUFFIXES = "jr jnr junior sr snr senior ii iii iv esq phd md"
PARTICLES = "van von der den de del della di da dos das du la le ter ten bin binti ibn al el st mac mc y"

SHORT_FORMS = {
    "alexander": "alex",
    "andrew": "andy drew",
    "anthony": "tony",
    "benjamin": "ben benny",
    "catherine": "cathy",
    "charles": "charlie chuck",
    "daniel": "dan danny",
    "david": "dave",
    "deborah": "deb debbie",
    "edward": "ed eddie ned",
    "elizabeth": "beth betsy betty liz lizzie",
    "james": "jim jimmy",
    "jennifer": "jen jenny",
    "john": "johnny",
    "joseph": "joe joey",
    "katherine": "kate kathy katie",
    "margaret": "maggie meg peggy",
    "matthew": "matt",
    "michael": "mick mike",
    "nicholas": "nick",
    "rebecca": "becky",
    "richard": "dick rich rick",
    "robert": "bob bobby rob robbie",
    "susan": "sue susie",
    "thomas": "tom tommy",
    "william": "bill billy will willie wm",
}

NICKNAMES_RELEASE = "1.0.1"
"""The release of the `nicknames` package whose names belong to this version. pyproject.toml pins it."""

_GIVEN_NAMES_SHA256 = "cd0da00bfcfd3b1cd2481afd783c85d73b7e4390c0566836ac41c905c825d950"
"""The digest of that release's names, sorted and joined by line feeds."""


@cache
def given_names() -> tuple[str, ...]:
    """The known given names and nicknames, sorted. Refuses a list that is not the one of version 1."""
    nicknamer = NickNamer()
    names = tuple(sorted({*nicknamer.nickname_lookup, *nicknamer.canonical_lookup}))
    digest = hashes.Hash(hashes.SHA256())
    digest.update("\n".join(names).encode())
    if digest.finalize().hex() != _GIVEN_NAMES_SHA256:
        raise PprlError(
            "The installed package 'nicknames' lists other names than encoding version 1 uses, so names would be "
            f"cleaned differently here than by other owners. Run: pip install nicknames=={NICKNAMES_RELEASE}"
        )
    return names


def tagged_tables() -> dict[str, object]:
    """The tables that the compatibility tag hashes. The keys are hashed too, so none may be added or renamed."""
    return {
        "ALSO_NAMES": ALSO_NAMES,
        "MISSING": MISSING,
        "PARTICLES": PARTICLES,
        "SEXES": SEXES,
        "SHORT_FORMS": SHORT_FORMS,
        "STREET_TYPES": STREET_TYPES,
        "STREET_WORDS": STREET_WORDS,
        "SUFFIXES": SUFFIXES,
        "TITLES": TITLES,
        "UNIT_WORDS": UNIT_WORDS,
    }


def cleaning_tables(added: Lookups | None) -> CleaningTables:
    """The built-in tables, extended by a schema's entries."""
    added = added or Lookups()
    nicknames = {form: name for name, forms in SHORT_FORMS.items() for form in forms.split()}
    return CleaningTables(
        missing=(*MISSING, *added.missing),
        also_names=tuple(ALSO_NAMES),
        sexes=SEXES,
        titles=(*TITLES.split(), *added.titles),
        suffixes=(*SUFFIXES.split(), *added.suffixes),
        particles=(*PARTICLES.split(), *added.particles),
        given_names=given_names(),
        nicknames=nicknames | added.nicknames,
        street_words=STREET_WORDS | added.street_words,
        street_types=tuple(STREET_TYPES.split()),
        unit_words=tuple(UNIT_WORDS.split()),
    )
