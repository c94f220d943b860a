"""A column of a spreadsheet's day numbers gives the right birth dates in any year."""

from datetime import date, timedelta

import polars as pl
import pytest

from pprl.core.errors import InputError
from pprl.core.options import DateOrder
from pprl.records.cleaning.dates import clean_dates
from pprl.records.io.formats import from_frame
from pprl.records.mapping.config import ColumnMapping
from pprl.schemes.owner.load import load_extracts


def cleaned(cells):
    return clean_dates(pl.Series(cells), DateOrder.DMY).to_list()


@pytest.mark.parametrize("years", [range(1880, 2026), range(1903, 1928)])
def test_every_year_is_right(years):
    born = [date(year, 3, 1) + timedelta(year % 300) for year in years]
    assert cleaned([str((day - date(1899, 12, 30)).days) for day in born]) == [f"{day:%y%m%d}" for day in born]


def test_the_column_decides_between_a_day_number_and_a_year():
    assert cleaned(["30748", "30748.604166667", "9999", "1984", "59", "0", "40000", "40000.0", "40000"])[:6] == [
        *("840307", "840307", "270517", "050606", "000228", None)
    ]
    assert cleaned(["1984", "1951", "30748", "9999"]) == ["84----", "51----", "840307", None]


def test_a_quarter_or_week_gives_only_its_year():
    assert cleaned(["1984q1", "1984w10", "1984-03"]) == ["84----", "84----", "8403--"]


def test_days_that_may_count_from_1960_are_refused():
    table = from_frame("in", pl.DataFrame({"id": [1, 2], "surname": ["Lee", "Ray"], "dob": [-2961, 8832]}))
    with pytest.raises(InputError, match="does not show from which year"):
        load_extracts([(table, ColumnMapping())], None, None, print)
