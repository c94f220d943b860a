"""The words that headers are made of. Each table holds folded words, parted by spaces."""

import re
from functools import lru_cache

from anyascii import anyascii

_SHORT_FORMS = {
    "name": "nm nme nam",
    "date": "dt dte dat dtc dttm datetime",
    "birth": "brth bth",
    "number": "no nr num nbr numb",
    "code": "cd cde",
    "address": "addr adr addrs",
    "first": "frst fst 1st",
    "last": "lst",
    "family": "fam",
    "middle": "mid mdl midl",
    "initial": "init initials",
    "postal": "pstl",
    "naissance": "nais naiss",
    "phone": "ph phn",
    "line": "ln",
    "year": "yr",
    "month": "mth",
    "gender": "gndr gend gdr",
    "sex": "sx",
    "city": "cty",
    "suffix": "sfx sufx suff suf",
    "previous": "prev prv prior former old earlier",
    "mother": "mothers maternal mom moms mum mums mthr moth mere mutter madre moeder mae",
    "father": "fathers paternal dad dads fthr fath pere vater padre vader",
    "guardian": "guardians grdn guard caregiver tuteur vormund",
    "parent": "parents",
    "spouse": "spouses conjoint conjointe ehepartner ehegatte conyuge",
    "wife": "wifes wives bride brides epouse ehefrau esposa echtgenote vrouw",
    "husband": "husbands groom grooms bridegroom epoux ehemann esposo echtgenoot",
    "maiden": "mdn",
    "man": "men mans",
    "woman": "women womans",
    "baby": "babys infant newborn",
    "child": "childs enfant",
}
_SPELT_OUT = {short: word for word, forms in _SHORT_FORMS.items() for short in forms.split()}

_ACRONYMS = {"mmn": "mothermaidenname"}

_SUBJECTS = """patient patients pat pt person client customer cust member mbr subject participant bene beneficiary
decedent deceased student pupil taxpayer employee current curr cur legal"""
_JOINING = "of the s or and und de du del di da do des la"
_FILLERS = "home residential residence res usual usuel primary main latest txt text desc value tbl fld str"
_FURTHER = "previous maiden married nee alias aka alternative alternate alt other secondary second work preferred"
_SCRIPTS = """latin roman romanized romanised romaji pinyin english en eng translit transliterated transliteration
native script kanji kana cyrillic arabic chinese japanese korean hangul thai greek hebrew russian ru zh ja jp ko ar
th"""
_AREAS = """district parish township hamlet settlement community subvillage borough county canton residence comunidad
paroisse"""
_CHILDREN = "baby child"
_RELATIVES = "mother father parent spouse partner husband wife guardian kin nok carer guarantor informant"
_OTHERS = """gp doctor dr physician provider practitioner consultant clinician nurse midwife surgeon practice hospital
facility clinic site ward pharmacy school employer insurer emergency"""

SUBJECTS = frozenset(_SUBJECTS.split())
"""The words that say that a column is the person's own and up to date, which goes without saying."""
JOINING = frozenset(_JOINING.split())
FILLERS = JOINING | frozenset(_FILLERS.split())
FURTHER = frozenset(_FURTHER.split())
"""The words that mark a further value of a field."""
SCRIPTS = frozenset(_SCRIPTS.split())
"""The words that say in which letters a name is written, which its values show anyway."""
AREAS = frozenset(_AREAS.split())
"""The words for where someone lives, in a register that has no address."""
CHILDREN = frozenset(_CHILDREN.split())
RELATIVES = frozenset(_RELATIVES.split())
NOT_FAMILY = frozenset(_OTHERS.split())
OTHER_PARTIES = RELATIVES | NOT_FAMILY
"""The words that mark a column as being about someone other than the row's person."""
COUPLES = (("husband", "wife"), ("man", "woman"), ("male", "female"), ("h", "w"), ("m", "w"))
"""The words by which a register of couples tells the husband's columns from the wife's."""
PEOPLE = CHILDREN | RELATIVES | {"c", "m", "f"} | {word for couple in COUPLES for word in couple}
"""The words, and the initials, that can say whose name a column holds."""

_FIELD_WORDS = (
    "fname lname given sur fore surname forename sex street post postal postcode zip town email dob ssn home of"
)
_VOCABULARY = {
    *_SHORT_FORMS,
    *_SPELT_OUT,
    *_FIELD_WORDS.split(),
    *SUBJECTS,
    *FURTHER,
    *CHILDREN,
    *OTHER_PARTIES,
    "male",
    "female",
    "id",
    *AREAS,
}
_LONGEST_WORD = max(map(len, _VOCABULARY))
_INITIAL = re.compile(r"^([chwmf])(?=(?:first|last)(?:name)?$|(?:f|l|sur)name$)")
"""An initial that says whose name it is, as in `wfirst`."""
_WORD = re.compile(r"\d(?:st|nd)\b|\d+|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def words_of(header: str) -> list[str]:
    """`PAT_FIRST_NM`, `patFirstNm` and `PATFIRSTNM` all give pat, first, name."""
    runs = [part for run in _WORD.findall(anyascii(header)) for part in _INITIAL.sub(r"\1 ", run.lower()).split()]
    return [_SPELT_OUT.get(word, word) for run in runs for word in _known_words(_ACRONYMS.get(run, run)) or [run]]


@lru_cache(maxsize=4096)
def _known_words(letters: str) -> tuple[str, ...]:
    """The known words that the letters consist of, or none if any would be left over."""
    if letters in _VOCABULARY:
        return (letters,)
    for length in range(min(len(letters) - 1, _LONGEST_WORD), 0, -1):
        if letters[:length] in _VOCABULARY and (rest := _known_words(letters[length:])):
            return (letters[:length], *rest)
    return ()
