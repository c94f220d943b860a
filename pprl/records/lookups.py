"""The look-up tables behind cleaning. Every owner's must be the same, which the deal's tag checks."""

MISSING = ["", "na", "unknown", "unk", "null", "none", "nan", "nil", "missing", "notknown", "notstated", "notrecorded"]
"""Spellings of "no value", without case, spaces or punctuation."""

ALSO_NAMES = ["na", "nan", "nil", "null"]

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
