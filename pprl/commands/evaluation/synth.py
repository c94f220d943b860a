"""`pprl synth`: make up owners' files, and the truth about them."""

from pathlib import Path
from typing import Annotated

import typer

from pprl.commands.console import add_json, offers_json, say
from pprl.commands.evaluation.options import DEFAULT_SEED
from pprl.core.errors import InputError
from pprl.core.wording import counted


@offers_json
def synth(
    out: Annotated[Path, typer.Argument(help="The folder for a.csv, b.csv, ... and truth.csv.")],
    rows: Annotated[int, typer.Option(help="Records for each owner.")] = 5000,
    owners: int = 2,
    overlap: Annotated[float, typer.Option(help="The share of an owner's people whom all owners hold.")] = 0.5,
    duplicates: Annotated[float, typer.Option(help="The share of an owner's records that repeat a person.")] = 0,
    noise: Annotated[float, typer.Option(help="Multiplies the usual rates of error.")] = 1,
    payload: Annotated[int, typer.Option(help="The number of payload columns.")] = 2,
    visits: Annotated[float, typer.Option(help="The mean number of rows for each ID.")] = 1,
    former_names: Annotated[float, typer.Option(help="The share of women who have a previous_surname.")] = 0,
    twins: Annotated[float, typer.Option(help="The share of people who are twins with a birth_order.")] = 0,
    juniors: Annotated[float, typer.Option(help="The share of men who are a Sr or his Jr.")] = 0,
    unknown: Annotated[float, typer.Option(help="Unknown patients to add, as a share of the rows.")] = 0,
    registries: Annotated[
        bool, typer.Option("--registries", help="A hospital of --rows patients, a death register and a cohort.")
    ] = False,
    seed: int = DEFAULT_SEED,
) -> None:
    """Generate owners' files on people in households, with errors and the truth."""
    from pprl.synthetic.generate import SynthConfig, write_case

    settings = {
        "rows": rows,
        "owners": owners,
        "overlap": overlap,
        "duplicates": duplicates,
        "noise": noise,
        "payload": payload,
        "visits": visits,
        "former_names": former_names,
        "twins": twins,
        "juniors": juniors,
        "unknown": unknown,
        "seed": seed,
    }
    config = SynthConfig.checked(settings, "Cannot generate")
    if registries:
        if config != SynthConfig(rows=rows, noise=noise, seed=seed):
            raise InputError("With --registries, only --rows, --noise and --seed apply.")
        _write_registries(out, rows, noise, seed)
        return
    paths = write_case(out, config)
    add_json(files=paths, truth=out / "truth.csv")
    files, records = counted(len(paths), "files"), counted(rows, "records")
    say(f"Wrote {files} file(s) of {records} made-up records, and {out / 'truth.csv'}.")
    repeated_ids = " --repeated-ids" if visits > 1 else ""
    say(f"Next: pprl link {' '.join(map(str, paths))}{repeated_ids} --out links.csv")


def _write_registries(out: Path, patients: int, noise: float, seed: int) -> None:
    from pprl.synthetic.generate import save_case
    from pprl.synthetic.registries import COHORT_SIZE, deaths_in_cohort, generate_registries

    tables, truth = generate_registries(patients, noise, seed)
    hospital, register, cohort = paths = save_case(out, (tables, truth))
    deaths = deaths_in_cohort(truth)
    add_json(files=paths, truth=out / "truth.csv", deaths_in_cohort=deaths)
    say(f"Wrote a hospital's {hospital}, a death register's {register}, a cohort's {cohort}, and {out / 'truth.csv'}.")
    say(f"Of the cohort's {counted(COHORT_SIZE, 'cohort')} made-up people, {deaths} have died.")
    say(f"Next: pprl link {hospital} {register} {cohort} --repeated-ids --out links.csv")
