"""A run's results: for each owner, one array with a row for each submitted record, in order of handle."""

from pathlib import Path

import numpy as np

from pprl.files import replacing
from pprl.protocol.sizes import HANDLE_BYTES, ID_BYTES

RESULT = np.dtype(
    [
        ("handle", f"S{HANDLE_BYTES}"),
        ("link_id", f"S{ID_BYTES}"),
        ("study_id", f"S{ID_BYTES}"),
        ("cluster", "<i4"),
        ("probability", "<f4"),
        ("dice", "<f4"),
        ("admitted", "?"),
    ]
)


def write_results(folder: Path, owner: str, results: np.ndarray) -> None:
    with replacing(folder / f"{owner}.npy", private=True) as stream:
        np.save(stream, results, allow_pickle=False)


def read_results(folder: Path, owner: str) -> np.ndarray:
    return np.asarray(np.load(folder / f"{owner}.npy", mmap_mode="r", allow_pickle=False))
