"""Options for the commands that read or write people's tables."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pprl.commands.shell import warn
from pprl.errors import InputError
from pprl.options import DateOrder

if TYPE_CHECKING:
    import polars as pl

    from pprl.records.mapping import Hints

IdColumn = Annotated[str | None, typer.Option(metavar="HEADER", help="The column of local IDs.")]
Columns = Annotated[list[str] | None, typer.Option(metavar="FIELD=HEADER", help="The column that holds a field.")]
Dates = Annotated[DateOrder | None, typer.Option(case_sensitive=False, help="For dates that fit several orders.")]
SexCodes = Annotated[str | None, typer.Option(metavar="1=m,2=f", help="What numbers in the sex column mean.")]
Verbatim = Annotated[bool, typer.Option("--verbatim", help="Do not mark text that a spreadsheet would run.")]


def hints(
    id_column: str | None, columns: list[str] | None, date_order: DateOrder | None, sex_codes: str | None
) -> "Hints":
    from pprl.records.lookups import SEXES
    from pprl.records.mapping import Hints

    codes = _settings(sex_codes.lower().split(",") if sex_codes else [], "--sex-codes 1=m,2=f")
    if not set(codes.values()) <= {*SEXES, "unknown"}:
        raise InputError("In --sex-codes, each code means m, f, x or unknown.")
    return Hints(id_column, _settings(columns or [], "--column FIELD=HEADER"), date_order, codes)


def _settings(typed: list[str], form: str) -> dict[str, str]:
    pairs = [(name.strip(), value.strip()) for name, _, value in (setting.partition("=") for setting in typed)]
    if not all(map(all, pairs)):
        raise InputError(f"Write this option as {form}.")
    return dict(pairs)


def spare(inputs: list[Path | None], *outputs: Path | None) -> None:
    """Refuse, before any work, to write over an input or a folder."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if path.resolve() in taken:
            raise InputError(f"Writing {path} would replace another file of this command. Choose another name.")
        taken.add(path.resolve())


def save(frame: "pl.DataFrame", path: Path, *, verbatim: bool) -> None:
    from pprl.records.output import write_table

    if guarded := write_table(frame, path, verbatim=verbatim):
        warn(
            f"{guarded:,} cell(s) of {path} got a leading apostrophe, because a spreadsheet would run them as "
            "formulas. --verbatim turns that off."
        )
