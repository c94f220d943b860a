"""Made-up full names as people write them, with each word's role. The rates are meant to be plausible, and no more."""

from functools import cache
from random import Random

from pprl.records.splitting import name_words as words
from pprl.records.splitting.names import NameStyle
from pprl.synthetic.writing import Writer

_UNLISTED = "?a?o?e ?e?i?a ?o?u?ar ?i?el?o"
_WITH_SURNAME_ENDING = "?a?erson mc?a?e ?o?berg ?e?man ?a?owski ?i?ova"
_WITH_IBERIAN_ENDING = "?a?i?ez"
_PATRONYMICS = "?a?ovich ?e?evna"
_ANY_WORD = f"{words.PARTICLES} {words.TITLES} {words.DEGREES}"
"""Words that are seldom names. Some people are called Al, Judge or Do."""
_PARTICLE_RUNS = "van_der de_la van_den van_de de_los von_der van_t op_de von_dem in_t"

_SURNAME = {
    words.SURNAMES: 27,
    words.GIVEN_OR_SURNAME: 7,
    words.IBERIAN_SURNAMES: 5,
    words.EAST_ASIAN_SURNAMES: 2.5,
    _UNLISTED: 43,
    _WITH_SURNAME_ENDING: 10,
    _WITH_IBERIAN_ENDING: 0.7,
    words.GIVEN: 2.5,
    words.SYLLABLES: 0.3,
    _PATRONYMICS: 0.15,
    _ANY_WORD: 0.15,
}
_IBERIAN_SURNAME: dict[str, float] = {
    words.IBERIAN_SURNAMES: 58,
    _WITH_IBERIAN_ENDING: 7,
    _UNLISTED: 31,
    words.GIVEN_OR_SURNAME: 2,
}
_IBERIAN_SURNAME |= {words.GIVEN: 1, words.SURNAMES: 1}
_GIVEN = {
    words.GIVEN: 60,
    words.GIVEN_OR_SURNAME: 11,
    _UNLISTED: 19,
    words.SURNAMES: 0.7,
    _WITH_SURNAME_ENDING: 0.6,
    words.SYLLABLES: 0.7,
    words.IBERIAN_SURNAMES: 0.1,
    words.EAST_ASIAN_SURNAMES: 0.1,
    "al del van di junior md ed": 0.3,
}
_MIDDLE = _GIVEN | {
    words.SURNAMES: 6,
    _WITH_SURNAME_ENDING: 2.5,
    words.GIVEN_OR_SURNAME: 20,
    "al del van di junior md ed": 0.03,
}
_SYLLABLE = {words.SYLLABLES: 80, _UNLISTED: 12, words.EAST_ASIAN_SURNAMES: 6, "?? ??? ?": 2}

_FAMILY_FIRST_RATES = {
    NameStyle.USUAL: 0.005,
    NameStyle.GIVEN_FIRST: 0,
    NameStyle.FAMILY_FIRST: 1,
    NameStyle.EAST_ASIAN: 1,
    NameStyle.EITHER: 0.5,
    NameStyle.TWO_SURNAMES: 0,
    NameStyle.TWO_SURNAMES_FIRST: 1,
    NameStyle.PATRONYMIC: 0.7,
}
_COMMA_RATE = 0.25
"""The share of names that are written `Surname, Given`."""


def written_name(rng: Random, style: NameStyle) -> Writer:
    name = _Name(Writer(rng), style)
    name.write()
    return name.line


@cache
def _rare_given_names() -> str:
    return " ".join(words.rare_given_names())


class _Name:
    """One name being written.

    Each order and each tradition has states of its own, so that the model remembers which it is reading.
    """

    def __init__(self, line: Writer, style: NameStyle) -> None:
        self.line = line
        self.style = style
        family_first_rate = _FAMILY_FIRST_RATES[style]
        if style in (NameStyle.TWO_SURNAMES, NameStyle.TWO_SURNAMES_FIRST):
            self.tradition = line.choose({"iberian": 95, "western": 5})
        elif style is NameStyle.EAST_ASIAN:
            self.tradition = line.choose({"east asian": 99, "western": 1})
        elif style is NameStyle.PATRONYMIC:
            self.tradition = line.choose({"patronymic": 88, "western": 12})
        else:
            self.tradition = line.choose({"western": 95, "iberian": 2.5, "east asian": 2, "patronymic": 0.3})
        if style is NameStyle.USUAL and self.tradition in ("east asian", "patronymic"):
            family_first_rate = 0.4
        self.order = "family first" if line.chance(family_first_rate) else "given first"
        if line.chance(_COMMA_RATE):
            self.order = "comma"

    def write(self) -> None:
        line = self.line
        if line.chance(0.02):
            self._write_one_name()
        elif self.order == "given first":
            self._titles(0.08)
            self._given_names()
            self._surname()
            self._suffixes("last", 0.05, 0.05)
        else:
            self._titles(0.005)
            self._surname()
            if self.order == "comma":
                self._suffixes("inner", 0.02, 0.005)
                line.comma()
                self._titles(0.02, "inner title")
            self._given_names()
            if line.chance(0.03):
                line.comma(0.3)
                line.add("other: late title", line.pick(words.TITLES))
            self._suffixes("last", 0.04, 0.02)

    def _write_one_name(self) -> None:
        if self.line.chance(0.4):
            self.line.add("other: title of one name", self.line.pick(words.TITLES))
        if self.line.chance(0.6):
            self.line.add("surname: alone", self.line.draw(_SURNAME))
        else:
            self.line.add("given_name: alone", self._word(_GIVEN, 6))
        self._suffixes("last", 0.05, 0.01)

    def _add(self, field: str, role: str, text: str) -> None:
        self.line.add(f"{field}: {role}, {self.order}", text)

    def _word(self, lists: dict[str, float], rare_given_names: float) -> str:
        return self.line.draw(lists | {_rare_given_names(): rare_given_names})

    def _titles(self, rate: float, role: str = "title") -> None:
        line = self.line
        if line.chance(rate):
            self._add("other", role, line.pick(words.TITLES))
            if line.chance(0.08):
                self._add("other", f"and between {role}s", line.pick(words.CONJUNCTIONS))
                self._add("other", role, line.pick(words.TITLES))
            elif line.chance(0.1):
                self._add("other", role, line.pick(words.TITLES))

    def _given_names(self) -> None:
        line = self.line
        if self.tradition == "east asian":
            if line.chance(0.12):
                self._add("given_name", "east asian in one word", line.draw({_UNLISTED: 6, words.SYLLABLES: 4}))
            else:
                self._add("given_name", "first syllable", line.draw(_SYLLABLE))
                for _ in range(line.choose({1: 93, 2: 7})):
                    self._add("given_name", "later syllable", line.draw(_SYLLABLE))
            return
        if self.tradition == "patronymic":
            self._add("given_name", "before a patronymic", self._word(_GIVEN, 3))
            self._add("middle_name", "patronymic", line.draw({_PATRONYMICS: 90, _UNLISTED: 7, "?": 3}))
            return
        if self.tradition == "iberian":
            self._add("given_name", "iberian", self._word(_GIVEN, 3))
            if line.chance(0.4):
                if line.chance(0.1):
                    self._add("middle_name", "particle", line.pick("del de de_los de_la").replace("_", " "))
                self._add(
                    "middle_name",
                    "iberian",
                    line.draw({words.GIVEN: 75, _UNLISTED: 14, "?": 8, words.GIVEN_OR_SURNAME: 3}),
                )
            return
        if line.chance(0.06):
            self._add("given_name", "initial", line.draw({"?": 70, "?.?": 22, "jr jd dj tj cj jp rj jc bj": 8}))
            middle_names = line.choose({0: 35, 1: 60, 2: 5})
        else:
            self._add("given_name", "word", self._word(_GIVEN, 7))
            middle_names = line.choose({0: 55, 1: 42, 2: 2.7, 3: 0.3})
        for place in range(middle_names):
            later = "later " if place else ""
            if line.chance(0.58):
                self._add("middle_name", f"{later}initial", line.draw({"?": 97, "?.?": 2, "jr jd dj tj cj": 1}))
            else:
                self._add("middle_name", f"{later}word", self._word(_MIDDLE, 7))
        if line.chance(0.01):
            self._add("other", "and a partner", line.pick(words.CONJUNCTIONS))
            self._add("other", "partner", self._word(_GIVEN, 7))
            if line.chance(0.25):
                self._add("other", "partner's initial", line.pick("?"))

    def _surname(self) -> None:
        line = self.line
        if self.tradition == "east asian":
            self._add("surname", "east asian", line.draw({words.EAST_ASIAN_SURNAMES: 93, _UNLISTED: 6, "?? ???": 1}))
        elif self.tradition == "patronymic":
            self._add(
                "surname", "with a patronymic", line.draw({_WITH_SURNAME_ENDING: 6, _UNLISTED: 4, _PATRONYMICS: 0.3})
            )
        elif self.tradition == "iberian":
            self._particles(0.05, "first iberian particle")
            self._add("surname", "first iberian", self._word(_IBERIAN_SURNAME, 1))
            if line.chance(0.08):
                self._add("surname", "iberian link", line.pick("de y de_la del da dos e").replace("_", " "))
            self._add("surname", "second iberian", self._word(_IBERIAN_SURNAME, 1))
        elif self.order == "given first" and line.chance(0.004):
            self._add("surname", "initial", line.pick("?"))
        else:
            if line.chance(0.05 if self.order == "comma" else 0.008):
                self._particles(0.1, "first particle")
                self._add("surname", "first of two", self._word(_SURNAME, 2.5))
            self._particles(0.04, "particle")
            self._add("surname", "word", self._word(_SURNAME, 2.5))

    def _particles(self, rate: float, role: str) -> None:
        if self.line.chance(rate):
            self._add("surname", role, self.line.draw({words.PARTICLES: 75, _PARTICLE_RUNS: 25}).replace("_", " "))

    def _suffixes(self, place: str, generation_rate: float, degree_rate: float) -> None:
        line = self.line
        if line.chance(generation_rate):
            line.comma(0.45)
            line.add(f"other: {place} generation", line.draw({words.GENERATIONS: 98, "v i": 2}))
        if line.chance(degree_rate):
            for _ in range(line.choose({1: 85, 2: 12, 3: 3})):
                if line.chance(0.1):  # no list has every degree or office, and only a comma then sets it off
                    line.comma()
                    line.add(
                        f"other: {place} remark", line.draw({"?.?.?": 3, "cfp bsn lmft": 4, _UNLISTED: 3, "9th": 1})
                    )
                    if line.chance(0.2):
                        line.add(f"other: {place} remark", line.pick(_UNLISTED))
                else:
                    line.comma(0.55)
                    line.add(f"other: {place} degree", line.draw({words.DEGREES: 94, "?.?.?": 3, "bsn lmft": 3}))
