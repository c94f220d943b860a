"""Write finished projects in today's formats: `python tests/stored/make.py NAME`, once for each format version.

Private keys follow from a fixed seed, so none is kept. What this wrote for a release must never be written again.
"""

import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[2]))

import polars as pl
import pyreadstat
from cryptography.hazmat.primitives.asymmetric import ec

from linkage_unit.runs.results import Results
from pprl.agreement.identity import Identity
from pprl.schema.schema import Schema
from pprl.synthetic.generate import SynthConfig, write_case
from tests.support.parties import Project, QuickUnit, read, run

AUTHORITY_KEY = b"\1" + b"a test seed and no secret at all"[1:]
PROFILES = ("blind", "mutual", "standard")
PADDED_TO = 110
LABEL = "The first code"
STUDY = """
[studies.researcher]
payload = { a = ["diagnosis", "sex", "born"], b = ["diagnosis"] }
columns = { a = { born = "birth-year" } }
standing_approval = { a = ["uniqueness"] }
"""


def identity(name, role):
    return Identity.derive(name, role, b"test seed " + name.encode())


def _schema(file, profile):
    path = file.with_name("schema.toml")
    run("pprl", "schema", file, "--repeated-ids", "--profile", profile, "--out", path)
    schema = Schema.load_toml(path)
    if profile != "standard":
        return schema
    # Short filters keep the folder small: a run stores a square matrix of their length.
    fields = [field.model_copy(update={"bits": field.bits // 8}) for field in schema.fields]
    return schema.model_copy(update={"filter_bits": 128, "fields": tuple(fields)})


def _amend(project, policy):
    (project.folder / "policy.toml").write_text(policy)
    digest = project.operate("amend", "--policy", project.folder / "policy.toml", "--get", "fingerprint").out.strip()
    for owner in project.owners:
        project.run(owner, "amend", digest)


def _submit_and_update(project, files):
    """Owner a has several rows for an ID and an opt-out list. Owner b has dummies, and has changed a record."""
    opt_outs = project.folder / "opt-outs.txt"
    opt_outs.write_text(read(files[0])["id"][0] + "\n")
    project.run("a", "submit", files[0], "--repeated-ids", "--opt-out", opt_outs)
    project.run("b", "submit", files[1], "--pad-to", PADDED_TO)
    project.summary()
    moved = pl.when(pl.int_range(pl.len()) == 0).then(pl.lit("1 New Road")).otherwise("street")
    read(files[1]).with_columns(street=moved).write_csv(files[1])
    project.run("b", "submit", files[1])
    project.summary()


def _decide(project):
    """Forbid one link that the run made."""
    results = Results(project.unit.store.results(project.stored().runs[-1]))
    ours, theirs = results.of("a"), results.of("b")
    linked = next(row for row in ours if row["cluster"] in theirs["cluster"])
    (partner,) = theirs[theirs["cluster"] == linked["cluster"]]
    project.operate("forbid", f"a:{linked['handle'].tobytes().hex()}", f"b:{partner['handle'].tobytes().hex()}")
    project.operate("rerun")


def _release_in_parts(project, file):
    """Owner b releases codes with a label, and then a day's change to one row."""
    rows = read(file).select("id", diagnosis=pl.int_range(pl.len()) % 2 + 1)
    labels = {"diagnosis": {1: LABEL}}
    pyreadstat.write_sav(rows, project.folder / "b.sav", variable_value_labels=labels)
    project.run("b", "release", project.folder / "b.sav", "--row-key", "id")
    rows.head(20).with_columns(diagnosis=3).write_csv(project.folder / "day.csv")
    project.run("b", "release", project.folder / "day.csv", "--changes")


def _write_project(target, profile):
    authority = ec.derive_private_key(int.from_bytes(AUTHORITY_KEY), ec.SECP256R1())
    with TemporaryDirectory() as scratch, patch.object(Identity, "generate", identity):
        folder = Path(scratch)
        files = write_case(folder, SynthConfig(rows=100, payload=1, visits=1.2))
        read(files[1]).unique("id", keep="first", maintain_order=True).write_csv(files[1])
        with patch.object(ec, "generate_private_key", lambda _: authority):
            unit = QuickUnit(folder / "live")
        with unit:
            project = Project(unit, folder, schema=_schema(files[0], profile))
            project.run("a", "submit", files[0], "--repeated-ids")
            project.operate("epoch")
            _submit_and_update(project, files)
            _amend(project, STUDY)
            project.summary()
            _decide(project)
            with chdir(folder):  # the record of overrides names the file as it was given
                project.run("a", "release", files[0].name, "--by-hand", "a.sealed")
            _release_in_parts(project, files[1])
            project.study("--sealed", folder / "a.sealed")
            project.links()
            project.run("a", "receipts")
            project.operate("export", "a", "--out", folder / "a.parcel")
            project.run("a", "receive", folder / "a.parcel", "--out", folder / "a" / "links.csv")
            unit.run("backup", folder / "unit")
            (folder / "unit" / "certificate.pem").write_text(unit.store.authority.certificate)
        left_out = "live", "invitations", "identity.json", "authority.json", "*.html", "truth.csv", "opt-outs.txt"
        shutil.copytree(folder, target, ignore=shutil.ignore_patterns(*left_out))


if __name__ == "__main__":
    for profile in PROFILES:
        _write_project(Path(__file__).with_name(sys.argv[1]) / profile, profile)
