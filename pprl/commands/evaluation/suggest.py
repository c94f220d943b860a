"""`pprl suggest`: pick pairs for a person to label."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pprl.commands.console import add_json, offers_json, refuse_overwrite, say, showing_progress
from pprl.commands.evaluation.options import DEFAULT_SEED, LABELS_HELP, FixedSeed
from pprl.commands.options import Duplicates, ProfileName, SchemaFile
from pprl.commands.tables import Reading, Verbatim, reads_tables, save

if TYPE_CHECKING:
    import polars as pl


@offers_json
@reads_tables
def suggest(
    reading: Reading,
    files: list[Path],
    out: Annotated[Path, typer.Option(help="The table to write, with the labels so far and then the new pairs.")],
    labels: Annotated[Path | None, typer.Option(help=LABELS_HELP)] = None,
    budget: Annotated[int, typer.Option(min=1, max=1000, help="How many pairs you will label.")] = 50,
    schema: SchemaFile = None,
    profile: ProfileName = None,
    duplicates: Duplicates = False,
    seed: FixedSeed = DEFAULT_SEED,
    verbatim: Verbatim = False,
) -> None:
    """Pick the pairs that are most worth labelling (active learning)."""
    from pprl.evaluation.labels import read_labels, side_by_side
    from pprl.evaluation.learning import ActiveLearner

    refuse_overwrite([*files, schema, labels], out)
    labelled_pairs = read_labels(reading.other_table(labels)) if labels else None
    with showing_progress() as progress:
        extracts = reading.extracts(files, schema, profile, needing_filters=["labelling"])
        learner = ActiveLearner.from_trial_run(extracts, seed, progress, duplicates=duplicates)
        new_pairs = learner.suggest(labelled_pairs, budget)

    worksheet = _worksheet(labelled_pairs, new_pairs)
    save(side_by_side(worksheet, extracts), out, verbatim=verbatim)
    add_json(file=out, pairs=new_pairs.height)
    say(f"Wrote {new_pairs.height} new pairs to {out}. Next: put yes or no under match, and run `pprl learn`.")


def _worksheet(labelled_pairs: "pl.DataFrame | None", new_pairs: "pl.DataFrame") -> "pl.DataFrame":
    """The labelled pairs with yes or no under `match`, followed by the new pairs with nothing there."""
    import polars as pl

    unanswered = new_pairs.with_columns(match=pl.lit(None, pl.String))
    if labelled_pairs is None:
        return unanswered
    yes_or_no = pl.col("match").replace_strict({True: "yes", False: "no"}, return_dtype=pl.String)
    return pl.concat([labelled_pairs.with_columns(yes_or_no), unanswered])
