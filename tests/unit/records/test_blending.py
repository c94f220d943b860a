"""Each linked person gets one row, with the best value of each field."""

import polars as pl

from pprl.records.blending import blend
from tests.unit.records.test_registers import load


def test_the_best_values_are_whole_common_and_of_one_address():
    a = load("""id,given_name,surname,dob,street,city
1,Bill,Smiht,1980,1 High St,
2,A,Lee,25/03/1975,9 Low Rd,York
3,Ida,Smith,,,Hull""")
    b = load(
        """id,name,dob,street,city
1,"Smith, William",1980-03-25,7 Mill Lane,Leeds
2,Ann Lee,1975-03-25,2 Park Rd,Bath
2,A Lee,1975-03-26,2 Park Road,Bath""",
        a.schema,
        repeated_ids=True,
    )
    assert blend([a, b], pl.Series([10, 11, 12, 10, 11])).rows() == [
        (10, 2, "William", "Smith", "1980-03-25", "1 High St", None),
        (11, 3, "Ann", "Lee", "1975-03-25", "2 Park Rd", "Bath"),
        (12, 1, "Ida", "Smith", None, None, "Hull"),
    ]


def test_swapped_names_do_not_give_one_name_twice():
    people = load("id,given_name,surname\n1,Fox,Ida\n2,Ida,Fox\n3,Tim,Fox")
    assert blend([people], pl.Series([0, 0, 1])).row(0) == (0, 2, "Ida", "Fox")
