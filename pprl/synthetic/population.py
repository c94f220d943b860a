"""Made-up people in households, so that the hard non-matches are there: spouses, siblings, twins and juniors.

The rates are meant to be plausible, and follow no census. The order of the random draws decides what a seed gives.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from pprl.core.arrays import Flags, Integers

_WOMEN = """Mary Elizabeth Sarah Jennifer Margaret Susan Emma Patricia Catherine Maria Anna Jessica Linda Barbara Olivia
Rebecca Helen Laura Amanda Deborah Sophia Victoria Christine Dorothy Fatima Nancy Julia Rachel Charlotte Alice Hannah
Samantha Teresa Priya Michelle Angela Ruth Isabella Caroline Eleanor Mei Frances Pamela Judith Aisha Abigail Josephine
Cynthia Natalie Ingrid Rosemary Yuki Veronica Beatrice Amara Gabrielle Zoë Florence Noor Harriet Chloé Matilda Leila"""
_MEN = """John James William Robert Michael David Thomas Richard Joseph Charles Daniel Christopher Peter Matthew Andrew
Anthony Edward Stephen George Mohammed Paul Benjamin Samuel Nicholas José Alexander Henry Patrick Timothy Jonathan Wei
Kenneth Frederick Gregory Raymond Arjun Lawrence Philip Albert Omar Vincent Douglas Francis Luis Theodore Leonard Kofi
Nathaniel Walter Hiroshi Zachary Arthur Ivan Sebastian Martin Oliver Tariq Eugene Sören Maxwell Isaac Rafael Hugh"""
# Surnames, towns and rare given names are built from these syllables. An underscore is an empty one.
_STARTS = """Ash Bar Bel Black Brad Brook Cal Car Chad Clay Cor Dal Den Dun East Ed Fair Farn Fitz Gar Gold Green Hal
Har Haw Hol Ing Jack Kel Ken Kings Lang Lind Mac Mar Mor Nor O'Con Oak Pem Phil Rad Red Ros San Shel Stan Stock Thorn
Tre Under Van Wake Wes Whit Win Wood Yar Zel Kow Ngu Pat Gon Schu Abd Oka Yam Chr Dim Iva Fer Qui"""
_MIDDLES = "_ _ _ _ a e i o an en er in ing el ar ol ab ed im ov ak uz"
_ENDS = """son ton ley ford well man er s field wood by ham worth ridge land ski ez ini berg more ett ard ow ich ura ala
ov ian is stein dale combe"""
_STREET_KINDS = ["Street", "Road", "Avenue", "Lane", "Drive", "Close", "Place", "Terrace"]

# The k-th commonest value is drawn in proportion to 1 / (k + offset), which is Zipf and Mandelbrot's law.
# A larger offset makes the commonest values less dominant.
_SURNAME_OFFSET = 12
_GIVEN_NAME_OFFSET = 6
_TOWN_OFFSET = 4
_HOUSE_NUMBER_OFFSET = 8

_PEOPLE_PER_TOWN = 3000
_FEWEST_TOWNS = 25
_MOST_TOWNS = 10_000
_HOUSE_NUMBERS = 900
_FIRST_POSTCODE = 10_000
_POSTCODES_PER_TOWN = 8
_POSTCODE_AREAS = 11_000
"""The number of postcode areas: enough for every town to have its own, and few enough to keep five digits."""
_AREA_STRIDE = 7919
"""A prime, which scatters the towns over the areas."""

_HOUSEHOLD_SIZES = {1: 0.3, 2: 0.33, 3: 0.16, 4: 0.14, 5: 0.07}
"""Each size's share of the households."""
# A person's place in the household. The head is at 0.
_PARTNER = 1
_FIRST_CHILD = 2

_TWIN_RATE = 0.04
"""The share of children after the first who are born on the same day as the one before."""
_FEMALE_RATE = 0.5
_OPPOSITE_SEX_RATE = 0.95
"""The share of partners who are given the sex opposite to the head's. The others' sex is left to chance."""
_JUNIOR_RATE = 0.06
"""The share who have their father's given name, among first children who are the sons of a male head."""
_SEPARATE_SURNAME_RATE = 0.25
"""The share of partners who do not take the head's surname."""

# Dates and ages are in days, and a range is given by its two ends.
_YEAR = 365
_TODAY = int(np.datetime64("2025-12-31").astype(int))
_HEAD_AGE = (40 * _YEAR, 90 * _YEAR)
_CHILD_YOUNGER_BY = (20 * _YEAR, 40 * _YEAR)
_ADULT_YOUNGER_BY = (-4 * _YEAR, 4 * _YEAR)


@dataclass(frozen=True)
class Population:
    """Draws names and addresses, a few of them often and most of them seldom. Each list has the commonest first."""

    rng: np.random.Generator
    surnames: pl.Series
    female_names: pl.Series
    male_names: pl.Series
    towns: pl.Series

    @classmethod
    def invent(cls, rng: np.random.Generator, size: int) -> "Population":
        """Make up the names, and enough towns for `size` people."""
        starts = _STARTS.split()
        middles = [syllable.strip("_") for syllable in _MIDDLES.split()]
        words = list(dict.fromkeys(map("".join, product(starts, middles, _ENDS.split()))))
        surnames = pl.Series(words).gather(rng.permutation(len(words)))
        stems = [start + middle for start, middle in product(starts, middles) if middle and start.isalpha()]
        female_names = pl.Series(_WOMEN.split() + [stem + "a" for stem in rng.permutation(stems)])
        male_names = pl.Series(_MEN.split() + [stem + "o" for stem in rng.permutation(stems)])
        town_count = int(np.clip(size // _PEOPLE_PER_TOWN, _FEWEST_TOWNS, _MOST_TOWNS))
        return cls(rng, surnames, female_names, male_names, towns=surnames.tail(town_count))

    def draw_surnames(self, count: int) -> pl.Series:
        return self.surnames.gather(self._draw_ranks(len(self.surnames), count, _SURNAME_OFFSET))

    def draw_given_names(self, sexes: pl.Series) -> pl.Series:
        female = self.female_names.gather(self._draw_ranks(len(self.female_names), len(sexes), _GIVEN_NAME_OFFSET))
        male = self.male_names.gather(self._draw_ranks(len(self.male_names), len(sexes), _GIVEN_NAME_OFFSET))
        return female.zip_with(sexes == "F", male)

    def draw_addresses(self, count: int) -> pl.DataFrame:
        town = self._draw_ranks(len(self.towns), count, _TOWN_OFFSET)
        house_number = pl.Series(self._draw_ranks(_HOUSE_NUMBERS, count, _HOUSE_NUMBER_OFFSET) + 1).cast(pl.String)
        street_kind = pl.Series(_STREET_KINDS).gather(self.rng.integers(len(_STREET_KINDS), size=count))
        area = town * _AREA_STRIDE % _POSTCODE_AREAS
        postcode = _FIRST_POSTCODE + area * _POSTCODES_PER_TOWN + self.rng.integers(_POSTCODES_PER_TOWN, size=count)
        return pl.DataFrame(
            {
                "street": house_number + " " + self.draw_surnames(count) + " " + street_kind,
                "city": self.towns.gather(town),
                "postcode": pl.Series(postcode).cast(pl.String),
            }
        )

    def draw_people(self, count: int) -> pl.DataFrame:
        """The true details of `count` people who live in households, in random order."""
        person = np.arange(count)
        sizes = self.rng.choice(list(_HOUSEHOLD_SIZES), count, p=list(_HOUSEHOLD_SIZES.values()))
        household = np.repeat(np.arange(count), sizes)[:count]
        head = np.searchsorted(household, household)
        place = person - head

        born = self._draw_birth_days(head, place)
        female = self._at_rate(_FEMALE_RATE, count)
        opposite_to_head = (place == _PARTNER) & self._at_rate(_OPPOSITE_SEX_RATE, count)
        female = np.where(opposite_to_head, ~female[head], female)
        sexes = pl.Series(np.where(female, "F", "M"))
        junior = (place == _FIRST_CHILD) & ~female & ~female[head] & self._at_rate(_JUNIOR_RATE, count)
        separate_surname = (place == _PARTNER) & self._at_rate(_SEPARATE_SURNAME_RATE, count)
        people = pl.DataFrame(
            {
                "given_name": self.draw_given_names(sexes).gather(np.where(junior, head, person)),
                "surname": self.draw_surnames(count).gather(np.where(separate_surname, person, head)),
                "sex": sexes,
                "date_of_birth": pl.Series(born).cast(pl.Date).cast(pl.String),
            }
        )
        addresses = self.draw_addresses(int(household[-1]) + 1)
        return people.hstack(addresses[household])[self.rng.permutation(count)]

    def _draw_birth_days(self, head: Integers, place: Integers) -> Integers:
        count = len(head)
        born = _TODAY - self.rng.integers(*_HEAD_AGE, count)[head]
        child_gap = self.rng.integers(*_CHILD_YOUNGER_BY, count)
        adult_gap = self.rng.integers(*_ADULT_YOUNGER_BY, count)
        born += np.where(place >= _FIRST_CHILD, child_gap, adult_gap)
        twins = np.flatnonzero((place > _FIRST_CHILD) & self._at_rate(_TWIN_RATE, count))
        born[twins] = born[twins - 1]
        return born

    def _draw_ranks(self, choices: int, count: int, offset: int) -> Integers:
        weights = 1 / np.arange(offset, offset + choices)
        return self.rng.choice(choices, count, p=weights / weights.sum())

    def _at_rate(self, rate: float, count: int) -> Flags:
        return self.rng.random(count) < rate
