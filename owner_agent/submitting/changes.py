"""How many of an owner's local IDs a submission adds, changes, removes and leaves as they were."""

from typing import NamedTuple

import polars as pl

from owner_agent import ledger
from owner_agent.submitting.held import Held
from owner_agent.submitting.rows import Submission
from pprl.agreement.transfer.listing import Marks
from pprl.core.arrays import in_parallel
from pprl.core.handles import ABSENT, find_handles


class Changes(NamedTuple):
    added: int
    changed: int
    removed: int
    unchanged: int

    @classmethod
    def of(cls, held: Held, submission: Submission) -> "Changes":
        """Count the changes, before they are sent.

        Without a ledger, this counts the unit's handles, dummies included.
        """
        if held.ledger is None and len(held.marks.handles):
            marks = Marks.of(submission.listing)
            staying = int((find_handles(held.marks.handles, marks.handles) != ABSENT).sum())
            unchanged = int(marks.are_among(held.marks).sum())
            return cls(len(marks.handles) - staying, staying - unchanged, len(held.marks.handles) - staying, unchanged)
        if held.ledger is None:
            return cls(submission.ledger["id"].drop_nulls().str.strip_chars().hash().n_unique(), 0, 0, 0)
        present, earlier = in_parallel(_contents, [submission.ledger, held.ledger])
        both = present.join(earlier, on="id")
        unchanged = int((both["content"] == both["content_right"]).sum())
        return cls(present.height - both.height, both.height - unchanged, earlier.height - both.height, unchanged)

    def describe(self) -> str:
        return (
            f"Of your IDs, {self.added:,} are added, {self.changed:,} changed, {self.removed:,} removed and "
            f"{self.unchanged:,} unchanged."
        )


def _contents(rows: pl.DataFrame) -> pl.DataFrame:
    """A hash of each local ID, with a hash of its rows' clean values that does not depend on their order."""
    rows = rows.drop_nulls("id")
    values = rows[:, [name for name in rows.columns if name.startswith(ledger.field_column(""))]]
    contents = pl.DataFrame({"id": rows["id"].str.strip_chars().hash(), "content": values.hash_rows()})
    return contents.group_by("id").agg(pl.col("content").sum())
