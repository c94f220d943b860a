"""The size of a release does not show the unit who has payload."""

import numpy as np
import polars as pl

from pprl.agreement.transfer.constants import KEY_BYTES
from tests.support.parties import read


def sizes_at_the_unit(project, ids, lengths):
    """Release a payload of each length for the ID beside it, and return the sizes of the keys and the sealed file."""
    path = project.folder / "payload.csv"
    pl.DataFrame({"id": ids, "diagnosis": ["x" * length for length in lengths]}).write_csv(path)
    project.run("a", "release", path, "--confirm-removals")
    submission = project.stored().submissions[0]
    return tuple(
        project.unit.store.released(submission, "researcher", part).stat().st_size for part in ("keys", "sealed")
    )


def test_the_unit_cannot_count_who_has_payload_while_every_payload_fits_one_cell(project, people):
    project.submit(people[:1])
    ids = read(people[0])["id"]
    lengths = np.random.default_rng(0).integers(8, 24, len(ids))  # each of these needs a cell of 32 bytes
    sizes = {sizes_at_the_unit(project, ids[:count], lengths[:count]) for count in (1, 60, 600)}
    assert len(sizes) == 1


def test_the_unit_gets_a_key_for_every_record_and_cannot_tell_whose_payload_is_long(project, people):
    """The sealed file does grow with the payloads that need several cells, so its size hints at their number."""
    project.submit(people[:1])
    ids = read(people[0])["id"]
    lengths = np.random.default_rng(0).lognormal(4, 1, len(ids)).astype(int) + 1
    for count in (60, 300):
        keys_size, sealed_size = sizes_at_the_unit(project, ids.head(count), lengths[:count])
        assert keys_size == len(ids) * KEY_BYTES
        assert sizes_at_the_unit(project, ids.tail(count), lengths[:count]) == (keys_size, sealed_size)
