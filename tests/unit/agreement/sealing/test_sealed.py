"""A sealed file gives back its content exactly."""

import numpy as np
import pytest

from pprl.agreement.identity import Identity
from pprl.agreement.sealing.sealed import read_sealed, write_sealed
from pprl.agreement.transfer.upload import Content
from pprl.core.options import Role

BLOCK = 1 << 20
PROJECT = bytes(32)


@pytest.mark.parametrize("sizes", [[1], [BLOCK], [BLOCK - 1, 0, 2], [5, 3 * BLOCK]])
def test_parts_come_back_joined_wherever_the_blocks_end(sizes, tmp_path):
    owner = Identity.generate("a", Role.OWNER)
    researcher = Identity.generate("r", Role.RESEARCHER)
    parts = [np.random.default_rng(size).bytes(size) for size in sizes]
    path = tmp_path / "a.sealed"
    with path.open("wb") as stream:
        write_sealed(stream, "release", Content(*parts), 1, owner, researcher.card(), PROJECT)
    _, content = read_sealed(path, "It", "release", owner.card(), researcher, PROJECT)
    assert content.tobytes() == b"".join(parts)
