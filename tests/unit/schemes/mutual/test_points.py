"""What must hold of the mutual profile's rows and turns, beneath the transport."""

from concurrent.futures import Future
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest

from pprl.agreement.identity import Identity
from pprl.core.columns import DictionaryColumn
from pprl.core.errors import InputError
from pprl.core.handles import handle_words
from pprl.core.options import Profile, Role
from pprl.core.progress import Progress
from pprl.linkage.settings import Settings
from pprl.records.extract import CleanRecords
from pprl.schemes.interface import DraftRequest, TurnRequest, owner_side, turn_side
from pprl.schemes.match_keys.owner.cutting import cut_piece
from pprl.schemes.mutual.layout import MutualLayout
from pprl.schemes.mutual.owner import reference, workers
from pprl.schemes.mutual.owner.curve import Steps, apply_key
from pprl.schemes.mutual.owner.points import Stage
from pprl.schemes.mutual.wire import VOUCHER_BYTES
from pprl.schemes.owner.handles import derive_handles
from pprl.schemes.owner.keys import Keys
from pprl.schemes.owner.padding import Padding
from tests.support.parties import OPEN_SCHEMA

SCHEMA = OPEN_SCHEMA.under(Profile.MUTUAL)
LAYOUT = MutualLayout.of(SCHEMA)
SHARED = Keys(b"shared", b"project")
EPOCH = 3
COLUMNS = ["given_name", "surname", "date_of_birth", "sex", "street", "postcode", "city"]
PEOPLE = pl.DataFrame(
    [
        ("mary", "smith", "800325", "f", "12 high st", "41577", "leeds"),
        ("peter", "smith", "520325", "f", "12 high st", "41577", "leeds"),
        ("john", "okafor", "61----", "m", None, "99210", "york"),
        (None, None, None, None, None, None, None),
    ],
    COLUMNS,
    orient="row",
)


def finished(result):
    future = Future()
    future.set_result(result)
    return future


@dataclass
class Party:
    name: str

    def __post_init__(self):
        self.identity = Identity.generate(self.name, Role.OWNER)
        self.keys = Keys(self.identity.handle_key, SHARED.salt)

    def send(self, people=PEOPLE):
        ids = pl.Series(map(str, range(people.height)))
        fields = {name: DictionaryColumn.of(people[name]) for name in COLUMNS}
        persons = CleanRecords(name="file", schema=SCHEMA, ids=ids, fields=fields, ids_may_repeat=False).persons()
        self.handles = derive_handles(self.keys, ids)
        request = DraftRequest(
            name="file",
            fields=fields,
            persons=persons,
            handles=finished(self.handles),
            digests=finished(np.arange(people.height, dtype=np.uint64)),
            shared_keys=SHARED,
            owner_keys=self.keys,
            signer=self.identity,
            epoch=EPOCH,
            duplicates=False,
            padding=Padding(0),
            progress=Progress(),
        )
        draft = owner_side(SCHEMA, Settings()).draft(request)
        return draft.maker(np.argsort(draft.sources))(slice(0, people.height)).heads.view(np.uint8)

    def request(self, rows, route):
        previous = route[route.index(self) - 1].identity.card()
        return TurnRequest(rows, [party.name for party in route], previous, self.identity, SHARED, self.keys, EPOCH)


A, B, C = map(Party, "abc")


def round_the_ring(route, people=PEOPLE):
    rows = route[0].send(people)
    for party in route[1:]:
        rows = turn_side(SCHEMA).take(party.request(rows, route))
    return rows


def cut(row, size):
    return [row[start : start + size].tobytes() for start in range(0, len(row), size)]


def points_of(rows, *owners):
    opened = Stage(SHARED, EPOCH, [owner.name for owner in owners]).open(rows, owners[-1].identity.card())
    return [cut(row, 32) for row in np.frombuffer(opened, np.uint8).reshape(len(rows), -1)]


def reference_seeds(sender):
    """For each row and key, the seed and whether it is real."""
    pieces = {piece: cut_piece(PEOPLE[piece.field], piece.rule).to_list() for piece in LAYOUT.keyed.pieces}
    rows = [[] for _ in range(PEOPLE.height)]
    for number, key in enumerate(LAYOUT.keys):
        values = [[{pieces[piece][row] for piece in term} for term in key] for row in range(PEOPLE.height)]
        for row, value in enumerate(values):
            if values.count(value) == 1 and not any(None in term for term in value):
                texts = {piece: column[row] for piece, column in pieces.items()}
                rows[row].append((reference.real_seed(number, key, texts, SHARED), True))
            else:
                handle = handle_words(sender.handles)[row].tobytes()
                rows[row].append((reference.filler_seed(number, handle, row, sender.keys, EPOCH), False))
    return rows


@pytest.fixture(scope="module")
def tags():
    return [cut(row, 8) for row in round_the_ring([A, B, C])]


def test_the_tags_are_those_of_the_reference_sorted_within_their_kinds(tags):
    seeds = reference_seeds(A)
    assert {is_real for _, is_real in seeds[0]} == {True, False}
    for found, of_row in zip(tags, seeds, strict=True):
        expected = [reference.tag(seed, [C.keys, A.keys, B.keys], EPOCH) for seed, _ in of_row]
        assert found == [tag for span in LAYOUT.kind_spans for tag in sorted(expected[span])] != expected


@pytest.mark.parametrize("colluding", [(A, B), (A, C), (B, C)])
def test_no_set_of_owners_that_lacks_one_can_make_a_tag(tags, colluding):
    made = {reference.tag(seed, [party.keys for party in colluding], EPOCH) for seed, _ in reference_seeds(A)[2]}
    assert not made & set(tags[2])


def test_one_person_gets_the_same_tags_from_any_owner_also_with_swapped_names(tags):
    john = PEOPLE[2:3]
    real = sum(is_real for _, is_real in reference_seeds(A)[2])
    assert len(set(cut(round_the_ring([B, C, A], john)[0], 8)) & set(tags[2])) == real
    swapped = john.with_columns(given_name="surname", surname="given_name")
    assert 0 < len(set(cut(round_the_ring([C, A, B], swapped)[0], 8)) & set(tags[2])) < real


def test_no_point_is_sent_twice_and_fillers_lie_on_the_curve_as_real_points_do():
    rows = A.send(pl.concat([PEOPLE, PEOPLE]))
    points = [point for row in points_of(rows, A) for point in row]
    assert len(set(points)) == len(points) == 2 * PEOPLE.height * len(LAYOUT.keys)
    assert all(map(reference.is_on_curve, points))


def test_every_owner_sorts_the_points_so_that_none_can_be_followed():
    sent = A.send()
    passed_on = turn_side(SCHEMA).take(B.request(sent, [A, B, C]))
    for row in (*points_of(sent, A), *points_of(passed_on, A, B)):
        assert all(row[span] == sorted(row[span]) for span in LAYOUT.kind_spans)


def test_an_owner_is_handed_nothing_that_it_could_compare():
    of_a = points_of(A.send(), A)
    of_c = points_of(turn_side(SCHEMA).take(A.request(C.send(), [C, A, B])), C, A)
    assert not {point for row in of_a for point in row} & {point for row in of_c for point in row}


@pytest.mark.parametrize(
    "change",
    [
        {"epoch": EPOCH + 1},
        {"shared_keys": Keys(SHARED.secret, b"another project")},
        {"route": ["c", "a", "b"]},
        {"previous": C.identity.card()},
    ],
)
def test_rows_that_were_not_signed_for_this_very_turn_are_refused(change):
    with pytest.raises(InputError, match="did not sign for this turn"):
        turn_side(SCHEMA).take(replace(B.request(A.send(PEOPLE[:1]), [A, B, C]), **change))


def test_a_row_can_be_checked_without_its_neighbours_but_not_under_their_signature():
    rows = A.send()
    assert points_of(rows[2:3], A) == points_of(rows, A)[2:3]
    points = np.frombuffer(b"".join(points_of(rows, A)[0][::-1]), np.uint8)[None]
    forged = Stage(SHARED, EPOCH, ["a"]).seal(points, C.identity).copy()
    forged[:, -VOUCHER_BYTES:] = rows[0, -VOUCHER_BYTES:]
    with pytest.raises(InputError, match="did not sign for this turn"):
        points_of(forged, A)


def test_a_point_of_small_order_is_refused():
    rows = Stage(SHARED, EPOCH, ["a"]).seal(np.zeros((1, 32 * len(LAYOUT.keys)), np.uint8), A.identity)
    with pytest.raises(InputError, match="no owner's program makes"):
        turn_side(SCHEMA).take(B.request(rows, [A, B]))


def test_worker_processes_give_what_one_process_does(monkeypatch):
    monkeypatch.setattr(workers, "_POINTS_PER_JOB", 3)
    job = (Steps.FROM_SEEDS | Steps.TO_TAGS, bytes(range(32)), bytes(range(160)))
    assert workers.Workers().apply_key(*job) == apply_key(*job)
