# /// script
# requires-python = ">=3.11"
# dependencies = ["openmined-psi", "polars"]
# ///
"""OpenMined's private set intersection, on one exact match-key of the names and the birth date: `OUT A B`."""

import json
import sys
import time
from pathlib import Path

import polars as pl
import private_set_intersection.python as psi

_FALSE_POSITIVE_RATE = 1e-9
_KEY = pl.concat_str("given_name", "surname", "date_of_birth", separator="|").str.to_lowercase()


def link(out: str, *names: str) -> dict[str, float]:
    start = time.perf_counter()
    files = {Path(name).stem: pl.read_csv(name, infer_schema=False).select("id", key=_KEY) for name in names}
    asked, held = (file["key"].drop_nulls().unique().to_list() for file in files.values())
    client = psi.client.CreateWithNewKey(True)
    server = psi.server.CreateWithNewKey(True)
    setup = server.CreateSetupMessage(_FALSE_POSITIVE_RATE, len(asked), held, psi.DataStructure.RAW)
    places = client.GetIntersection(setup, server.ProcessRequest(client.CreateRequest(asked)))
    is_shared = pl.col("key").is_in([asked[place] for place in places])
    records = pl.concat(file.with_columns(source=pl.lit(stem)) for stem, file in files.items())
    link_id = pl.when(is_shared).then("key").otherwise(pl.concat_str("source", "id"))
    records.select("source", "id", link_id=link_id).write_csv(out)
    return {"link": time.perf_counter() - start}


if __name__ == "__main__":
    print(json.dumps(link(*sys.argv[1:])))
