"""A trial run compares in the clear. It must get the very vectors that the unit gets from what owners send."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from pprl.linkage.pairs import NO_PAIRS
from pprl.linkage.resources import Resources
from pprl.linkage.settings import Settings
from pprl.schemes.blind.trial import run as trial
from pprl.schemes.match_keys.unit.join import Join
from pprl.synthetic.generate import SynthConfig, generate
from tests.protocol.test_blind_seeds import FIELDS, SHARED_KEYS, books_in


def as_stored(upload):
    tags, bodies = upload.make_rows(slice(0, len(upload.trailer.row_handles)))
    handles, persons = np.unique(upload.trailer.row_handles, return_inverse=True)
    return SimpleNamespace(
        handles=handles.tolist(),
        persons=persons.astype(np.int32),
        person_count=len(handles),
        tags=tags.__getitem__,
        bodies=bodies.__getitem__,
    )


def by_handles(table, handles):
    pairs = zip(table.pairs.left, table.pairs.right, table.vectors, strict=True)
    return {(handles[left], handles[right]): vector.tobytes() for left, right, vector in pairs}


@pytest.mark.parametrize("duplicates", [False, True])
def test_the_unit_gets_the_vectors_and_the_samples_of_a_trial(tmp_path, duplicates):
    tables, _ = generate(SynthConfig(rows=300, duplicates=0.2, noise=2))
    stored = []
    owners = []
    handles_in_trial = []
    for name, table in tables.items():
        former = table.head(60).with_columns(pl.col("surname").reverse())
        extract = (
            pl.concat([table, former, table.tail(5)]).select("id", *FIELDS).sample(fraction=1, shuffle=True, seed=1)
        )
        books = books_in(tmp_path / name, duplicates, private_key=name.encode())
        books.submit(extract)
        (upload,) = books.uploads
        stored.append(as_stored(upload))

        file = trial.BlindFile.of(books.extract(extract), SHARED_KEYS)
        owner = trial._examine(name, file, Settings(), Resources(), NO_PAIRS, duplicates=duplicates)
        owners.append(owner)
        sent_under = books.handles()
        handles = sorted(set(zip(owner.handles, map(sent_under.get, file.ids.sort()), strict=True)))
        assert len(handles) == owner.handle_count == stored[-1].person_count
        handles_in_trial += [handle for _, handle in handles]
        assert upload.trailer.non_match_rate == owner.non_matches.rate > 0
        assert sorted(upload.trailer.non_matches.tolist()) == sorted(owner.non_matches.vectors.tolist())

    at_unit = by_handles(Join(stored, upload.layout).compare(), [handle for one in stored for handle in one.handles])
    assert len(at_unit) > 100
    assert at_unit == by_handles(trial._compare(owners, Resources()), handles_in_trial)
