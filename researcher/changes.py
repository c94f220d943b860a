"""What has become of the study IDs that this researcher fetched before."""

import io
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.membership import Membership
from pprl.client.receiving.study_ids import study_ids_as_text, unpack_study_ids
from pprl.core.errors import DamagedError, InputError
from pprl.core.files import write_file

CHANGES_TABLE = "study_id.changes"
"""The name of the table of changes, beside those of the owners."""

_CHANGE_NAMES = {wire.CHANGE_MERGED: "merged", wire.CHANGE_SPLIT: "split", wire.CHANGE_LEFT: "left"}
_SEEN_FILE = "study-ids.parquet"
_FORMAT_NAME = "pprl-study-ids"
_FORMAT_VERSION = "1"


def fetch_changes(member: Membership, run: int, tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """All changes so far to a study ID that was ever in a table, and the further changes that those lead to.

    The study IDs of `tables` are saved as seen, for the next time.
    """
    request = wire.FetchChangesRequest(run=run)
    responses = member.call(lambda unit: list(unit.FetchChanges(request)))
    # An empty response gives the columns when the unit sends none.
    changes = pl.concat(_changes_frame(response) for response in responses or [wire.FetchChangesResponse()])

    seen_path = member.folder / _SEEN_FILE
    seen_ids = _load_seen_ids(seen_path)
    present_ids = pl.concat([seen_ids.clear(), *(table["study_id"] for table in tables)])
    _save_seen_ids(seen_path, pl.concat([seen_ids, present_ids]))
    # Few IDs have changed, and looking for the many among those is far quicker than the other way round.
    changed = changes["old_study_id"].implode()
    seen_ids, present_ids = (ids.filter(ids.is_in(changed)) for ids in (seen_ids, present_ids))
    return _without_returns(_changes_from(seen_ids, changes), present_ids)


def _without_returns(changes: pl.DataFrame, present_ids: pl.Series) -> pl.DataFrame:
    """The changes without the departures of study IDs that came back.

    A study ID that left has come back if it is in a table now, or if a later run changed it again.
    """
    mentions = pl.concat(changes.select("run", id=column) for column in ("old_study_id", "study_id"))
    last_mentions = mentions.group_by(old_study_id="id").agg(last_run=pl.col("run").max())
    is_back = pl.col("old_study_id").is_in(present_ids.implode()) | (pl.col("run") < pl.col("last_run"))
    has_left = pl.col("change") == _CHANGE_NAMES[wire.CHANGE_LEFT]
    dated = changes.join(last_mentions, on="old_study_id", how="left", maintain_order="left")
    return dated.filter(~(has_left & is_back)).drop("last_run")


def _changes_from(study_ids: pl.Series, changes: pl.DataFrame) -> pl.DataFrame:
    """Follow these study IDs through the changes, run by run."""
    followed = [changes.clear()]
    for changes_of_run in changes.partition_by("run"):
        relevant = changes_of_run.filter(pl.col("old_study_id").is_in(study_ids.implode()))
        followed.append(relevant)
        study_ids = pl.concat([study_ids, relevant["study_id"].drop_nulls()])
    return pl.concat(followed)


def _changes_frame(response: wire.FetchChangesResponse) -> pl.DataFrame:
    frame = pl.DataFrame(
        {
            "run": pl.Series(list(response.runs), dtype=pl.Int64),
            "change": pl.Series([_CHANGE_NAMES.get(change) for change in response.changes], dtype=pl.String),
            "old_study_id": study_ids_as_text(unpack_study_ids(response.old_study_ids)),
            "study_id": study_ids_as_text(unpack_study_ids(response.study_ids)),
        }
    )
    has_successor = pl.col("change") != _CHANGE_NAMES[wire.CHANGE_LEFT]
    return frame.with_columns(pl.when(has_successor).then("study_id"))


def _load_seen_ids(path: Path) -> pl.Series:
    if not path.exists():
        return pl.Series([], dtype=pl.String)
    try:
        version = pl.read_parquet_metadata(path).get(_FORMAT_NAME, "")
        if version == _FORMAT_VERSION:
            return pl.read_parquet(path, glob=False)["study_id"]
    except pl.exceptions.PolarsError:
        version = ""
    if version.isdecimal():
        raise InputError(f"A later release wrote {path}. Upgrade pprl-suite.")
    raise DamagedError(f"{path} is damaged. Restore it, or delete it and do without changes to earlier study IDs.")


def _save_seen_ids(path: Path, study_ids: pl.Series) -> None:
    content = io.BytesIO()  # Polars would turn a failed write into an error of its own
    distinct = study_ids.gather(study_ids.hash().arg_unique()).to_frame("study_id")  # quicker than comparing the texts
    distinct.write_parquet(content, compression="uncompressed", metadata={_FORMAT_NAME: _FORMAT_VERSION})
    write_file(path, content.getvalue(), private=True)
