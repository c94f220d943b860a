"""`pprl demo`: the whole protocol on one machine."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pprl.commands.console import add_json, offers_json, refuse_overwrite, say, warn
from pprl.commands.options import Duplicates, ProfileName, SchemaFile, SummaryFile
from pprl.commands.tables import Reading, Verbatim, reads_tables, save
from pprl.core.extras import require
from pprl.core.options import Profile
from pprl.core.wording import counted

if TYPE_CHECKING:
    from pprl.demo.scenario import Scenario
    from pprl.schema.schema import Schema

_Files = Annotated[list[Path] | None, typer.Argument(help="A file for each owner. Without any, people are made up.")]
_Payload = Annotated[list[str] | None, typer.Option(metavar="HEADER", help="A column that every owner releases.")]

_MADE_UP_DUPLICATES = 0.1  # the share of made-up records that repeat a person, under --duplicates
_MADE_UP_VISITS = 2.0  # the mean number of rows for each made-up ID, under --repeated-ids


@offers_json
@reads_tables
def demo(
    reading: Reading,
    files: _Files = None,
    out: Annotated[Path, typer.Option(help="A new folder, or that of an earlier demo.")] = Path("pprl-demo"),
    schema: SchemaFile = None,
    duplicates: Duplicates = False,
    profile: ProfileName = None,
    summary: SummaryFile = None,
    payload: _Payload = None,
    verbatim: Verbatim = False,
) -> None:
    """Run the whole protocol on this machine, each party a process with its own folder."""
    require("unit", "The demo")
    from pprl.demo.example import describe_one_person
    from pprl.demo.folder import LINKS_FILE, check_folder, reset_folder
    from pprl.demo.script import count_links, run_protocol
    from pprl.schema.schema import Schema

    inputs = [path for path in (*(files or []), schema) if path]
    refuse_overwrite([*inputs], summary)
    given_schema = Schema.load_toml(schema) if schema else None
    check_folder(out, inputs)
    folder = out.resolve()
    if files:
        # First, so that an earlier demo survives if these files are refused.
        scenario = _scenario(files, reading, given_schema, profile, payload or [], duplicates=duplicates)
        reset_folder(folder)
    else:
        if payload or replace(reading, repeated_ids=False, database=None) != Reading():
            warn("No file was given, so --payload and the options for reading files are not used.")
        reset_folder(folder)
        scenario = _made_up_scenario(
            folder, given_schema, profile, duplicates=duplicates, repeated_ids=reading.repeated_ids
        )

    links, run_summary = run_protocol(folder, scenario, say)

    save(links, out / LINKS_FILE, verbatim=verbatim)
    all_links = count_links(links)
    if all_links > run_summary.links:
        at_unit = counted(run_summary.links, "links_at_unit")
        say(
            f"\nThe owners' tables hold {all_links:,} links. The unit counted {at_unit}, because under "
            "this profile an owner finds its own sure duplicates, and sends them as one record."
        )
    run_summary = run_summary.model_copy(update={"links": all_links})
    add_json(links=out / LINKS_FILE, summary=run_summary)
    if summary:
        run_summary.save(summary)
    if not files:
        say(describe_one_person(folder, scenario, links))
    say(f"\nThe owners' link IDs are in {out / LINKS_FILE}, and the unit's report in {out / 'unit' / 'report.html'}.")
    warn(f"{out} holds every party's keys, which a real project never brings together. Delete it when you are done.")


def _scenario(
    files: list[Path],
    reading: Reading,
    schema: "Schema | None",
    profile: Profile | None,
    payload: list[str],
    *,
    duplicates: bool,
) -> "Scenario":
    from pprl.demo.scenario import Scenario, owners_of
    from pprl.records.mapping.proposal import propose_schema
    from pprl.schemes.profiles import settle_profile

    owners = owners_of(files, reading.mappings(len(files)))
    # Each owner reads its own file later, so the files are read here only to propose a schema.
    schema = schema or propose_schema(reading.tables(files))
    return Scenario(
        owners=owners,
        schema=settle_profile(schema, profile),
        payload=payload,
        duplicates=duplicates or len(files) == 1,
        database=reading.database,
    )


def _made_up_scenario(
    folder: Path, schema: "Schema | None", profile: Profile | None, *, duplicates: bool, repeated_ids: bool
) -> "Scenario":
    from pprl.demo.folder import PEOPLE
    from pprl.synthetic.generate import SynthConfig, write_case

    config = SynthConfig(
        duplicates=_MADE_UP_DUPLICATES if duplicates else 0.0, visits=_MADE_UP_VISITS if repeated_ids else 1.0
    )
    say(f"Making up {counted(config.rows, 'records')} records for each of two hospitals.")
    files = write_case(folder / PEOPLE, config)
    reading = Reading(repeated_ids=repeated_ids)
    return _scenario(files, reading, schema, profile, config.payload_columns, duplicates=duplicates)
