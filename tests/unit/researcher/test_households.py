import polars as pl

from pprl.client.receiving.households import with_household_ids


def household_ids(**homes_by_owner):
    """Each owner's households are words, and each letter is a person. A pseudonym is the owner and the word."""
    tables = {
        owner: pl.DataFrame(
            [(person, f"{owner}:{home}") for home in homes.split() for person in home] + [("?", None)],
            {"study_id": pl.String, "home": pl.String},
            orient="row",
        )
        for owner, homes in homes_by_owner.items()
    }
    linked = with_household_ids(tables, dict.fromkeys(tables, "home"))
    ids = dict(pl.concat(linked.values()).select("home", "household_id").rows())
    assert ids.pop(None) is None
    return {home: linked_to for home, linked_to in ids.items() if home != linked_to}


def test_households_link_where_most_members_are_common():
    assert household_ids(a="pqr stuv", b="pq r s x") == {"b:pq": "a:pqr", "b:s": "a:stuv"}


def test_a_couple_at_two_homes_and_a_mover_link_nothing():
    assert household_ids(a="pq mx my", b="p q m") == {}


def test_a_chain_through_other_owners_never_joins_two_households_of_one():
    assert household_ids(a="p q", b="pr", c="qr") == {"b:pr": "a:p", "c:qr": "a:q"}
