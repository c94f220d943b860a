"""`pprl tune`: search for a better schema and pipeline on labelled data."""

from pathlib import Path
from typing import Annotated

import typer

from pprl.commands.console import add_json, offers_json, refuse_overwrite, say, showing_progress
from pprl.commands.evaluation.options import DEFAULT_ERRORS, DEFAULT_SEED, Errors, FixedSeed, TruthFile
from pprl.commands.options import Duplicates, ProfileName, SchemaFile
from pprl.commands.tables import Reading, reads_tables


@offers_json
@reads_tables
def tune(
    reading: Reading,
    files: list[Path],
    truth: TruthFile = None,
    out: Annotated[Path, typer.Option(help="The folder for schema.toml and policy.toml.")] = Path("tuned"),
    records: Annotated[int, typer.Option(min=100, help="About how many records each try links.")] = 8000,
    schema: SchemaFile = None,
    profile: ProfileName = None,
    duplicates: Duplicates = False,
    errors: Errors = DEFAULT_ERRORS,
    seed: FixedSeed = DEFAULT_SEED,
) -> None:
    """Search bit budgets and stages on labelled data, and write a schema and a policy."""
    from pprl.agreement.manifest import Policy
    from pprl.core.files import write_file
    from pprl.evaluation import tuning
    from pprl.evaluation.labelled import LabelledCase
    from pprl.linkage.settings import Settings
    from pprl.schema.schema import Schema
    from pprl.schemes.profiles import left_open

    schema_out = out / "schema.toml"
    policy_out = out / "policy.toml"
    refuse_overwrite([*files, truth, schema], schema_out, policy_out)
    with showing_progress() as progress:
        extracts = reading.extracts(files, schema, profile, needing_filters=["tuning"])
        truth_table = reading.other_table(truth) if truth else None
        labelled = LabelledCase.of(extracts, truth_table, errors, seed, duplicates=duplicates)
        best, f1_before, f1_after = tuning.tune(labelled, records, seed, progress)

    write_file(schema_out, left_open(best.schema, Schema.load_toml(schema) if schema else None, profile).to_toml())
    write_file(policy_out, Policy(matching=Settings(use=best.use)).to_toml())
    if f1_after > f1_before:
        outcome = f"F1 rose from {f1_before:.4f} to {f1_after:.4f}"
    else:
        outcome = f"Nothing beat the first F1 of {f1_before:.4f}"
    add_json(f1_before=f1_before, f1_after=f1_after, schema=schema_out, policy=policy_out)
    say(f"{outcome}, on people whom the search did not see. Wrote {schema_out} and {policy_out}.")
    say(f"They were tuned under the {best.schema.profile} profile, which a project gets only if it is named.")
    say("Next: add each owner's payload and duplicates to the policy, and give both to the unit's operator.")
