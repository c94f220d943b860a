"""Full names and one-line addresses are split into their fields. The examples are made up and model-labelled."""

from itertools import product
from pathlib import Path
from random import Random
from string import ascii_uppercase

import numpy as np
import polars as pl
import pytest

from pprl.core.options import NameOrder
from pprl.records.cleaning.shape import Shape
from pprl.records.splitting.fields import split_cells
from pprl.records.splitting.names import NameStyle, split_names
from pprl.records.splitting.tagger import Sequences, TaggedWord, Tagger, count
from pprl.schema.schema import Lookups
from pprl.synthetic.written_addresses import written_address
from pprl.synthetic.written_names import written_name
from tests.unit.records.samples import BORN, PEOPLE
from tests.unit.records.test_registers import load


def examples(name):
    lines = Path(__file__).with_name(name).read_text("utf-8").splitlines()
    return {line: tuple(part or None for part in parts) for line, *parts in (row.split("|") for row in lines)}


def split(cells, shape=Shape.FULL_NAME, **settings):
    parts = split_cells(pl.Series(list(cells), dtype=pl.String), shape, **settings).parts
    return dict(zip(cells, parts.drop("middle_name", strict=False).rows(), strict=True))


def test_names_as_people_write_them():
    names = examples("names.txt")
    assert split(names) == names


def test_every_letter_can_be_a_middle_initial():
    names = {f"Wendell {letter}{stop} Pohl": ("Wendell", "Pohl") for letter in ascii_uppercase for stop in ("", ".")}
    names["Pieter van 't Hof"] = ("Pieter", "van 't Hof")
    names["Officer Brett Kuhn"] = ("Brett", "Kuhn")
    assert split(names) == names


@pytest.mark.parametrize("comma", [",", ""])
def test_addresses_as_people_write_them(comma):
    addresses = {
        line.replace(",", comma): tuple(part and part.replace(",", comma) for part in parts)
        for line, parts in examples("addresses.txt").items()
    }
    assert split(addresses, Shape.FULL_ADDRESS) == addresses


@pytest.mark.parametrize(
    ("listed", "unlisted", "parts"),
    [
        ("Nagy László,Kovács István,Tóth Katalin,Szabó Zoltán", "Fekete Bence", ("Bence", "Fekete")),
        ("Kim Min Jun,Lee Ji Woo,Park Seo Yeon,Choi Eun Hye", "Pyo Da Som", ("Da Som", "Pyo")),
        (
            "Ana Ruiz Soto,Juan Gil Vega,Luis Cano Pérez,Rosa Díaz Luna",
            "Itziar Etxeberria Urrutia",
            ("Itziar", "Etxeberria Urrutia"),
        ),
        (
            "Ruiz Soto Ana,Gil Vega Juan,Cano Pérez Luis,Díaz Luna Rosa",
            "Etxeberria Urrutia Itziar",
            ("Itziar", "Etxeberria Urrutia"),
        ),
        ("Иванов Сергей Петрович,Попова Ольга Ивановна,Орлов Игорь Олегович", "Шульга Тарас", ("Тарас", "Шульга")),
        ("John Smith,Mary Ann Jones,Paul Green,Linda Hall", "Fekete Bence", ("Fekete", "Bence")),
    ],
)
def test_a_columns_other_names_show_the_order_of_one_that_no_list_has(listed, unlisted, parts):
    assert split([*listed.split(","), unlisted])[unlisted] == parts


def test_an_order_that_is_set_holds_whatever_the_words():
    assert split(["John Smith"], name_order=NameOrder.FAMILY_FIRST) == {"John Smith": ("Smith", "John")}
    assert split(["Smith John"], name_order=NameOrder.GIVEN_FIRST) == {"Smith John": ("Smith", "John")}
    assert load("id,full_name\n1,Fekete Bence", name_order="family-first").frame().rows() == [("bence", "fekete")]


def test_an_order_that_was_found_is_reported():
    notes = []
    turned = PEOPLE.with_columns(name=pl.format("{} {}", "surname", "given_name")).drop("given_name", "surname")
    assert load(turned, notes=notes).frame().equals(load(PEOPLE).frame())
    assert any("'name' was read as having family name first. --name-order" in note for note in notes)


def test_a_schemas_lookups_count():
    lookups = Lookups(titles=["tuan"], particles=["ap"])
    assert split(["Tuan Rhys ap Gwilym"], lookups=lookups) == {"Tuan Rhys ap Gwilym": ("Rhys", "ap Gwilym")}


@pytest.mark.parametrize("shape", [Shape.FULL_NAME, Shape.FULL_ADDRESS])
@pytest.mark.parametrize("cells", [[], [None], ["", " , ", "-"]])
def test_cells_without_words_give_no_parts(shape, cells):
    assert not any(part for parts in split(cells, shape).values() for part in parts)


def test_a_very_long_cell_is_cut_short():
    assert split(["a," * 5000, "Ann Lee"])["Ann Lee"] == ("Ann", "Lee")


def test_a_line_that_says_there_is_no_value_gives_no_field():
    extract = load("id,full_name,full_address\n1,Not known,No fixed address\n2,Ann Lee,1 High St Leeds LS1 4AB")
    assert extract.frame().rows() == [(None,) * 5, ("ann", "lee", "1 high st", "ls14ab", "leeds")]


def test_middle_initials_leave_a_column_of_given_names():
    assert load("id,first_name,surname\n1,Tamika R.,Lee").frame().rows() == [("tamika", "lee")]


@pytest.mark.parametrize(
    "source",
    [
        "id,Фамилия,Имя,surname_latin,first_name_latin\n1,Цой,Юлия,Tsoi,Julia",
        "id,name,name_en\n1,Юлия Цой,Julia Tsoi",
        "id,full_name\n1,Юлия Цой (Julia Tsoi)",
    ],
)
def test_a_name_in_two_scripts_is_used_in_both(source):
    extract = load(source, load("id,given_name,surname\n1,A,B").schema)
    assert extract.frame().rows() == [("julia", "tsoi"), ("yuliya", "tsoy")]


@pytest.mark.parametrize("spelling", ["{Y}-%m-%d", "%d/%m/{Y}", "{Y}%m%d", "%d%m{Y}", "%d %b {Y}", "%d/%m/{Y} 08:30"])
def test_years_of_the_buddhist_era_are_converted(spelling):
    dates = [born.strftime(spelling.format(Y=born.year + 543)) for born in PEOPLE.select(BORN).to_series()]
    notes = []
    assert load(PEOPLE.with_columns(date_of_birth=pl.Series(dates)), notes=notes).frame().equals(load(PEOPLE).frame())
    assert any("Buddhist era" in note for note in notes)


def test_the_models_fit_what_the_generators_write_today():
    def share_right(lines, parts):
        written = [
            tuple(
                " ".join(word for word, state in zip(line.words, line.states, strict=True) if state.startswith(kind))
                for kind in parts.columns
            )
            for line in lines
        ]
        found = parts.fill_null("").rows()
        return np.mean([[part.rstrip(",") for part in a] == list(b) for a, b in zip(written, found, strict=True)])

    rng = Random(1)
    names = [written_name(rng, NameStyle.USUAL) for _ in range(1000)]
    parts = split_names(pl.Series([" ".join(line.words) for line in names]), NameStyle.USUAL)
    assert share_right(names, parts.drop("middle_name")) > 0.92
    addresses = [written_address(rng) for _ in range(1000)]
    parts = split_cells(pl.Series([" ".join(line.words) for line in addresses]), Shape.FULL_ADDRESS).parts
    assert share_right(addresses, parts.drop("postcode")) > 0.92


def test_decoding_finds_the_likeliest_of_all_paths():
    rng = Random(2)
    lines = [[TaggedWord(rng.choice("xyz"), 0 < place < 2, rng.choice("abc")) for place in range(3)] for _ in range(30)]
    tagger = Tagger.of(count(lines), "xyz")

    def chance(path, symbols, commas):
        moves = zip([*commas, 0], [0, *path], [*path, 0], strict=True)
        return sum(tagger.moves[move] for move in moves) + tagger.emissions[path, symbols].sum()

    seen = [
        ([rng.randrange(3) for _ in range(n)], [0, *(rng.randrange(2) for _ in range(n - 1))]) for n in (2, 4, 1, 3)
    ]
    symbols, commas = (np.concatenate(column) for column in zip(*seen, strict=True))
    states, chances = tagger.decode(Sequences(np.array([2, 4, 1, 3]), symbols, commas.astype(bool)))
    for path, found, line in zip(np.split(states, [2, 6, 7]), chances, seen, strict=True):
        best = max(chance(other, *line) for other in product([1, 2, 3], repeat=len(path)))
        assert (chance(path, *line), found) == pytest.approx((best, best), abs=1e-4)
