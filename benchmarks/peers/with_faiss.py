# /// script
# requires-python = ">=3.11"
# dependencies = ["faiss-cpu", "numpy"]
# ///
"""FAISS's flat index, which ranks by Hamming distance: `kernel FILTERS THRESHOLD KEEP REPEATS`."""

import json
import sys
import time

import faiss
import numpy as np


def kernel(path: str, threshold: str, keep: str, repeats: str) -> dict[str, float]:
    left, right = np.load(path).view(np.uint8)
    faiss.omp_set_num_threads(1)
    index, seconds = faiss.IndexBinaryFlat(8 * right.shape[1]), []
    index.add(right)
    for _ in range(int(repeats)):
        start = time.perf_counter()
        distances, partners = index.search(left, int(keep))
        seconds.append(time.perf_counter() - start)
    sizes = np.bitwise_count(left).sum(axis=1)[:, None] + np.bitwise_count(right).sum(axis=1)[partners]
    return {"seconds": min(seconds), "pairs": int((sizes - distances >= float(threshold) * sizes).sum())}


if __name__ == "__main__":
    print(json.dumps(kernel(*sys.argv[2:])))
