"""Hardened filters still link, through the whole protocol."""

import polars as pl
import pytest

from pprl.evaluation.metrics import evaluate_links
from pprl.schema.schema import Schema
from tests.support.parties import SCHEMA, Project, fixed_keys, read


def hardened(bits=1024, **steps):
    return Schema.checked({**dict(SCHEMA), "filter_bits": bits, "hardening": steps}, "It")


@pytest.mark.parametrize(
    ("steps", "least"),
    [
        ({"balance": True, "fold": 1}, 0.96),
        ({"rule_90": True}, 0.96),
        ({"salt": "date_of_birth"}, 0.9),
        ({"flip": 0.05}, 0.96),
        ({"match_keys": True}, 0.8),
        ({"bits": 8192, "diffusion": 26}, 0.94),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else "",
)
def test_each_hardening_links_well_and_tells_owners_what_it_prevents(unit, tmp_path, people, steps, least):
    project = Project(unit, tmp_path, schema=hardened(**steps))
    with fixed_keys():
        project.submit(people)
    assert (
        evaluate_links(project.links(), read(people[0].with_name("truth.csv")).filter(pl.col("source") != "c"))["f1"]
        >= least
    )
    assert ("re-identify few" if "diffusion" in steps else "may not prevent") in project.said["a"]
