"""Markers are planted in names, local IDs and payload, and sought wherever the protocol forbids them."""

import base64
import logging
import secrets
from collections import defaultdict
from types import SimpleNamespace
from unittest.mock import patch

import grpc
import numpy as np
import polars as pl
import pytest

from pprl.agreement.sealing.cells import Cells
from pprl.agreement.sealing.sealed import MAGIC, read_cells
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.errors import InputError
from pprl.schemes.blind.owner.seeds import EntryKeys
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.owner.keys import Keys
from tests.support.parties import Project, QuickUnit, read, snapshot
from tests.support.profiles import LIKE_STANDARD, every_profile

pytestmark = every_profile(but=LIKE_STANDARD)


def tapped(wire_tap, make_handler=grpc.stream_stream_rpc_method_handler):
    """Record every message that the unit receives, and every one that it sends to each party."""

    def received(requests):
        for request in requests:
            wire_tap["unit"].append(request)
            yield request

    def tap(answers):
        def recording(requests, context):
            party = context.auth_context()["x509_common_name"][0].decode()
            for response in answers(received(requests), context):
                wire_tap[party].append(response)
                yield response

        return make_handler(recording)

    return patch.object(grpc, "stream_stream_rpc_method_handler", tap)


@pytest.fixture(scope="module")
def seen(people, tmp_path_factory, profile):
    """A finished project, and in `by` everything that each party stored, received or printed."""
    folder = tmp_path_factory.mktemp("markers")
    messages = defaultdict(list)
    files = []
    for owner, path in zip("ab", people, strict=False):
        marked = read(path).with_columns(
            id=f"localid{owner}x" + pl.col("id"),
            surname=pl.col("surname") + "qzname",
            diagnosis=f"payload{owner}x" + pl.col("id") + "x",
            days_in_care=pl.lit("unapproved"),
        )
        files.append(folder / f"{owner}.csv")
        marked.write_csv(files[-1])
    log = logging.getLogger("linkage_unit")
    log.setLevel(logging.DEBUG)
    unit = QuickUnit(folder / "unit")
    handler = logging.FileHandler(unit.folder / "unit.log")
    log.addHandler(handler)
    with tapped(messages), unit:
        project = Project(unit, folder, profile=profile)
        # An earlier extract travels by parcel, so that parcels and an update are searched too.
        earlier = folder / "earlier.csv"
        read(files[0]).head(590).write_csv(earlier)
        out = unit.folder / "out.parcel"
        back = unit.folder / "back.parcel"
        for status in (3, 0):
            project.run("a", "submit", earlier, "--offline", out, status=status)
            unit.run("import", out)
            project.operate("export", "a", "--out", back)
            project.run("a", "receive", back)
        project.run("b", "submit", files[1])
        project.summary()
        study = project.complete(files)
        links = project.links()
        assert project.summary().owners[0].records == 600
        project.said["unit"] = unit.run("report", project.name).out + unit.run("status").out
        keys = project.keys()[0]
    log.removeHandler(handler)
    handler.close()
    everything = {}
    for party in ["unit", *project.parties]:
        stored = snapshot(folder / party)
        tables = [text_in(pl.read_parquet(path)) for path in stored if path.suffix == ".parquet"]
        everything[party] = b"\n".join([*messages[party], *stored.values(), *tables, project.said[party].encode()])
    return SimpleNamespace(by=everything, project=project, study=study, links=links, keys=keys, messages=messages)


def text_in(table):
    return repr(table.rows()).encode()


def holds(seen, party, marker):
    forms = [marker, marker.hex().encode(), base64.b64encode(marker).rstrip(b"=")[:-1]]
    return any(form in seen.by[party] for form in forms)


def unit_file(seen, owner, suffix):
    return next((seen.project.unit.folder / "projects").glob(f"*/{owner}/*.{suffix}"))


def test_each_marker_is_exactly_where_it_belongs(seen):
    first_id = seen.study["a"]["study_id"][0]
    where = {
        b"qzname": {"a", "b"},
        b"unapproved": set(),
        b"localidax": {"a"},
        b"localidbx": {"b"},
        b"payloadax": {"researcher"},
        b"payloadbx": {"researcher"},
        bytes.fromhex(first_id[1:]): {"unit", "researcher"},
    }
    for marker, parties in where.items():
        assert {party for party in seen.by if holds(seen, party, marker)} == parties, marker


def test_the_secret_and_its_keys_are_stored_and_sent_nowhere(seen):
    member = seen.project.member("a")
    private_keys = Keys(member.identity.handle_key, member.fingerprint)
    of_entries = vars(EntryKeys.of(BlindLayout.of(member.manifest.encoding), seen.keys, private_keys, epoch=0)).values()
    for secret in [seen.keys.secret, *map(seen.keys.derive, ["tokens name", "tokens sound", "tag"]), *of_entries]:
        assert not any(holds(seen, party, secret) for party in seen.by)


def test_private_keys_stay_in_their_folders(seen):
    for owner in seen.project.parties:
        identity = seen.project.member(owner).identity
        for key in (
            identity.signing_key,
            identity.mlkem_seed,
            identity.x25519_key,
            identity.tls_key,
            identity.handle_key,
        ):
            assert {party for party in seen.by if holds(seen, party, key)} == {owner}
            assert repr(key) not in repr(identity)
        assert (seen.project.folder / owner / "identity.json").stat().st_mode & 0o077 == 0


def test_handles_rows_and_link_ids_reach_nobody_else(seen):
    stored = seen.project.submission()
    rows = np.arange(20)
    parts = [stored.handles().view("V16")[rows], stored.heads(rows), stored.bodies(rows)]
    records = [piece.tobytes() for part in parts for piece in part if piece.nbytes]
    assert all(holds(seen, "unit", record) for record in records)
    assert not any(holds(seen, party, record) for record in records for party in ("b", "researcher"))
    assert not any(holds(seen, "researcher", bytes.fromhex(link[1:])) for link in seen.links["link_id"][:50])


def test_an_owner_cannot_tell_which_rows_matched(seen):
    links = seen.links.filter(source="a")
    assert links.columns == ["source", "id", "link_id"]
    assert links["link_id"].n_unique() == links.height == 600
    assert links["link_id"].str.contains("^L[0-9a-f]{32}$").all()
    link_id = bytes.fromhex(links["link_id"][0][1:])
    (response,) = {message for message in seen.messages["a"] if link_id in message}
    fields = wire.FetchLinksResponse.FromString(response).ListFields()
    assert [field.name for field, _ in fields] == ["submission", "link_ids"]


def test_the_researcher_opens_the_included_records_and_no_other(seen):
    researcher = seen.project.member("researcher")
    linked = seen.links.filter(pl.len().over("link_id") == 2, source="a")
    included = {f"payloadax{local_id.removeprefix('localidax')}x" for local_id in linked["id"]}
    assert set(seen.study["a"]["diagnosis"]) == included
    keys = np.fromfile(unit_file(seen, "a", "keys"), "V32")
    assert sum(key.tobytes() in seen.by["researcher"] for key in keys) == len(included) < len(keys)
    cells = read_cells(
        unit_file(seen, "a", "sealed"), researcher.manifest.cards[0], researcher.identity, researcher.fingerprint
    )
    assert b"payload" not in cells.tobytes()
    assert len(Cells(cells).unlock(keys.tobytes())) == 600
    with pytest.raises(InputError, match="opens no cell"):
        Cells(cells).unlock(secrets.token_bytes(32))


def test_only_the_researcher_opens_the_seal(seen):
    other = seen.project.member("b")
    assert MAGIC in seen.by["unit"]
    with pytest.raises(InputError, match="not sealed to b"):
        read_cells(unit_file(seen, "a", "sealed"), other.manifest.cards[0], other.identity, other.fingerprint)
