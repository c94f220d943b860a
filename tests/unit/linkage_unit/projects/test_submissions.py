"""Submissions at a unit whose queue stands still, so that each test decides when a run happens."""

import errno
import os
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

from linkage_unit.storage import blobs
from pprl.core.errors import BusyError, InputError, NotReadyError
from pprl.core.options import Profile
from pprl.core.row_blocks import RowParts
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.sample_bytes import pack_sample
from pprl.schemes.match_keys.vectors import NonMatches
from tests.support.idle_unit import idle_unit, link
from tests.support.parties import SCHEMA, Project, fixed_keys, read, save, snapshot
from tests.support.profiles import LIKE_STANDARD, every_profile
from tests.support.uploads import hand_over, prepared, rows_of, upload_of

every_scheme = every_profile(but=LIKE_STANDARD)


@pytest.fixture
def unit(tmp_path):
    """Blocks are short, so that a small submission has several."""
    with idle_unit(tmp_path / "unit") as idle, fixed_keys(), patch("pprl.core.row_blocks.ROWS_PER_BLOCK", 32):
        yield idle


@pytest.fixture(scope="module")
def table(few_people):
    return read(few_people[0])


def submit(project, table, *options, status=0):
    result = project.run("a", "submit", *save(project.folder, {"a": table}), *options, status=status)
    return result.out + result.err


def on_disk(project, rows):
    """Whether the unit's folder has each handle, and the start and the end of each row, of these."""
    contents = snapshot(project.unit.folder).values()
    needles = [needle for handle, row in rows for needle in (handle, row[:64], row[-64:])]
    return {any(needle in content for content in contents) for needle in needles}


def remove(project, table):
    """Submit fewer people, and return the rows of the handles that have gone."""
    before = project.rows_at_unit()
    submit(project, table)
    staying = dict(project.rows_at_unit())
    return [(handle, row) for handle, row in before if handle not in staying]


@every_scheme
def test_a_removed_handle_is_erased_in_place_once_no_backup_links_its_segment(project, table, tmp_path):
    submit(project, table)
    (segment,) = project.submission().segments.files
    assert on_disk(project, remove(project, table[1:])) == {False}
    assert on_disk(project, project.rows_at_unit()[:3]) == {True}

    os.link(segment, tmp_path / "linked")
    before = segment.read_bytes()
    gone = remove(project, table[2:]) + remove(project, table[3:])
    assert segment.read_bytes() == before
    (tmp_path / "linked").unlink()
    project.unit.store.clear_leftovers()
    assert on_disk(project, gone) == {False}
    project.submission().check_all()


@every_scheme
def test_once_most_stored_rows_are_erased_the_owner_is_asked_for_a_whole_upload(project, table):
    submit(project, table)
    assert "removed 30 record(s)" in submit(project, table[30:], "--confirm-removals")
    assert "removed 30 record(s)" in submit(project, table[60:], "--confirm-removals")
    assert len(project.submission().index) >= 100
    assert "Sent all 39 records, in 39 rows" in submit(project, table[61:])
    stored = project.submission()
    assert [path.stat().st_size for path in stored.folder.glob("*.entries")] == [stored.shape.size(39)]
    assert project.rows_at_unit() == rows_of(prepared(project, "a", table[61:]))
    assert "removed 1 record(s)" in submit(project, table[62:])


@every_scheme
def test_an_upload_resumes_anywhere_and_a_damaged_start_is_sent_again(project, table):
    submission = prepared(project, "a", table)
    upload = upload_of(submission)
    content = b"".join(upload.chunks())
    half = len(content) // 2
    for offset in (0, 1, half, len(content) - 5, len(content)):
        assert b"".join(upload.chunks(offset)) == content[offset:]
    with pytest.raises(InputError, match="ended before"):
        hand_over(project, "a", upload, content=bytes(half))
    with pytest.raises(BusyError, match="from the start"):
        hand_over(project, "a", upload, offset=half)
    with pytest.raises(InputError, match="ended before"):
        hand_over(project, "a", upload, content=content[:half])
    hand_over(project, "a", upload, offset=half)
    assert project.rows_at_unit() == rows_of(submission)


def with_trailer(upload, **parts):
    return replace(upload, trailer=replace(upload.trailer, **parts))


def assert_refused(project, upload, cause, **header_changes):
    before = snapshot(project.unit.folder / "projects", project.unit.folder / "arriving")
    digests = [submission.digest for submission in project.stored().submissions]
    with pytest.raises((InputError, NotReadyError), match=cause):
        hand_over(project, "a", upload, **header_changes)
    assert snapshot(project.unit.folder / "projects", project.unit.folder / "arriving") == before
    assert [submission.digest for submission in project.stored().submissions] == digests


@every_profile()
def test_a_wrong_upload_changes_nothing(project, table):
    first, everyone = prepared(project, "a", table[:90]), prepared(project, "a", table)
    hand_over(project, "a", upload_of(first))
    whole, update = upload_of(everyone), upload_of(everyone, first)
    newcomers = np.setdiff1d(everyone.listing["handle"], first.listing["handle"])
    not_sent_again = np.setdiff1d(first.listing["handle"], update.trailer.listing["handle"])
    for upload, cause, header_changes in [
        (with_trailer(whole, listing=everyone.listing[::-1].copy()), "ascending", {}),
        (with_trailer(update, removed=first.listing["handle"][[0, 0]]), "distinct", {}),
        (with_trailer(update, removed=newcomers), "removes a handle that the submission does not hold", {}),
        (with_trailer(update, removed=not_sent_again[:1]), "the content holds others", {}),
        (with_trailer(whole, sample=np.full(9, 200, np.uint8)), "sample", {}),
        (replace(update, base=bytes(32)), "a submission that the unit does not hold", {}),
        (replace(update, base=b""), "the content holds others", {}),
        (whole, "the content holds others", {"records": 99}),
        (whole, "at least one record", {"records": 0}),
        (whole, "names a trail key", {"trail_key_id": b""}),
        (whole, "does not fit its header", {"rows": 99}),
        (whole, "epoch 3", {"epoch": 3}),
        (whole, "not encoded under", {"tag": b"x"}),
        (whole, "digest", {"digest": bytes(32)}),
        (whole, "checksums", {"content": b"\1" * 99 + b"".join(whole.chunks())[99:]}),
    ]:
        assert_refused(project, upload, cause, **header_changes)
    hand_over(project, "a", update)
    assert project.rows_at_unit() == rows_of(everyone)


def test_a_sample_that_no_owner_makes_is_refused(unit, tmp_path, table):
    project = Project(unit, tmp_path, profile=Profile.BLIND)
    whole = upload_of(prepared(project, "a", table))
    layout = BlindLayout.of(project.stored().manifest.encoding)
    for value, rate in ((200, 0.5), (0, float("nan")), (0, 2)):
        sample = pack_sample(NonMatches(np.full((1, layout.vector_bytes), value, np.uint8), rate))
        assert_refused(project, with_trailer(whole, sample=sample), "a rate and comparison vectors")


def test_filters_that_no_owner_makes_are_refused(unit, tmp_path, table):
    project = Project(unit, tmp_path, schema=SCHEMA.model_copy(update={"filter_bits": 1000}))
    whole = upload_of(prepared(project, "a", table))

    def with_every_bit(span):
        heads, bodies = whole.make_rows(span)
        return RowParts(heads | ~heads, bodies)

    assert_refused(project, replace(whole, make_rows=with_every_bit), "have 1000 bits")
    listing = whole.trailer.listing.copy()
    listing["handle"][:17] = listing["handle"][0]
    assert_refused(project, with_trailer(whole, listing=listing), "at most 16 filters")


@every_scheme
def test_a_full_disk_keeps_the_earlier_state(project, table):
    submit(project, table)
    folder = project.unit.store.project_folder(project.stored().fingerprint)
    before = snapshot(folder), project.stored().submission("a").digest

    def put_on_full_disk(path, parts, put=blobs.put):
        if path.name == "index":  # some of the other parts have been written by then
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return put(path, parts)

    with patch.object(blobs, "put", put_on_full_disk):
        assert "No space left" in submit(project, table[10:], status=2)
    assert (snapshot(folder), project.stored().submission("a").digest) == before
    assert "removed 10 record(s)" in submit(project, table[10:])


@every_scheme
def test_a_backup_holds_the_segments_and_no_restore_brings_an_epoch_back(project, table, tmp_path):
    submit(project, table)
    rows = project.rows_at_unit()
    project.unit.run("backup", tmp_path / "backup")
    submit(project, table[10:])
    project.unit.run("restore", tmp_path / "backup", "--replace")
    assert project.rows_at_unit() == rows

    assert "Epoch 1" in project.operate("epoch").out
    assert not list(project.unit.folder.rglob("*.entries"))
    project.unit.run("restore", tmp_path / "backup", "--replace")
    assert "Epoch 2" in project.operate("epoch").out
    assert "Sent all 100 records" in submit(project, table)
    assert set(dict(project.rows_at_unit())) == set(dict(rows))
    assert set(project.rows_at_unit()).isdisjoint(rows)
    assert ": epoch" in project.operate("audit").out


@every_scheme
def test_a_run_names_a_damaged_segment_and_the_next_update_is_sent_whole(project, table, few_people):
    project.submit(few_people)
    (segment,) = project.submission().segments.files
    content = segment.read_bytes()
    segment.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    assert ".entries is damaged" in link(project).failure
    at_unit, at_owner = project.operate("status").out, project.run("a", "status").out
    assert ".entries is damaged" in at_unit
    assert "pprl-unit rerun" in at_unit
    assert "operator must remove the cause" in at_owner
    assert "status`" not in at_unit + at_owner
    assert ".entries is damaged" in project.operate("report", status=3).err
    assert "Sent all 99 records" in submit(project, table[1:])
    assert link(project).failure is None
