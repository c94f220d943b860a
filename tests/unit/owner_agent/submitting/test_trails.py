"""Whom the unit takes for one person in two listings of an owner, and that one listing shows nothing."""

import numpy as np
import polars as pl
import pytest

from owner_agent.submitting.digests import ValueDigests
from owner_agent.submitting.rows import _by_handle, _listing
from pprl.agreement.transfer.listing import follow_people
from pprl.core.columns import DictionaryColumn
from pprl.schemes.owner.handles import derive_handles
from pprl.schemes.owner.keys import Keys
from tests.support.parties import OPEN_SCHEMA

KEYS = Keys(b"private", b"test")
COLUMNS = ["id", "given_name", "surname", "date_of_birth", "street", "city"]
ANN = ("ann", "lee", "800101", "1 high st", "leeds")
TWIN = ("bea", "lee", "800101", "1 high st", "leeds")
HUSBAND = ("carl", "lee", "780505", "1 high st", "leeds")
NAMESAKE = ("ann", "lee", "551111", "9 low rd", "york")


def listing_of(people, keys=KEYS):
    table = pl.DataFrame([(name, *values) for name, values in people], dict.fromkeys(COLUMNS, pl.String), orient="row")
    handles = derive_handles(keys, table["id"])
    digests = ValueDigests.of({name: DictionaryColumn.of(table[name]) for name in COLUMNS[1:]}, handles, keys)
    return _listing(digests, OPEN_SCHEMA, _by_handle(handles, digests.of_rows()), handles)


def followed(before, after):
    ids = pl.Series(sorted({*before, *after}))
    id_of = dict(zip(derive_handles(KEYS, ids).tolist(), ids, strict=True))
    people = follow_people(listing_of(before.items()), listing_of(after.items()), duplicates=False)
    return {id_of[old]: id_of[new] for old, new in zip(*(handles.tolist() for handles in people), strict=True)}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"1": ANN}, {"1": ("ann", "roe", "800101", "5 new st", "hull")}, {"1": "1"}),  # married and moved
        ({"1": ANN}, {"2": ("anne", *ANN[1:])}, {"1": "2"}),  # renumbered and corrected
        ({"1": ANN}, {"1": ANN, "2": ANN}, {"1": "1"}),  # a duplicate arrives
        ({"1": ANN, "2": TWIN}, {"1": TWIN, "2": ANN}, {"1": "2", "2": "1"}),
        ({"1": ANN, "2": TWIN}, {"1": TWIN}, {"2": "1"}),
        ({"1": ANN}, {"1": HUSBAND}, {}),
        ({"1": ANN}, {"2": NAMESAKE}, {}),
        ({"1": ("ann", "lee", None, None, None)}, {"2": ("ann", "lee", None, None, None)}, {"1": "2"}),
        ({"1": ("ann", None, None, None, None)}, {"2": ("ann", None, None, None, None)}, {}),
    ],
)
def test_a_handle_continues_where_its_person_is(before, after, expected):
    assert followed(before, after) == expected


def test_no_token_occurs_twice_in_a_listing_or_under_another_owners_key():
    nobody = (None,) * 5
    moved_town = (*ANN[:4], "hull")
    people = [("1", ANN), ("1", moved_town), ("2", ANN), ("3", TWIN), ("4", nobody), ("5", nobody)]
    tokens = np.concatenate([listing_of(people, keys)["trail"] for keys in (KEYS, Keys(b"other", b"test"))])
    assert len(np.unique(tokens)) == tokens.size
    assert np.array_equal(listing_of(people), listing_of(people[::-1]))
