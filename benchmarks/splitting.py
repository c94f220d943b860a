"""What splitting adds to `pprl link`: `python -m benchmarks.splitting CASE`.

The case is linked as it is, and again with every name in one column and every address in one line without commas.
"""

import argparse
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.running import f1_of, machine, owners_files, print_table, run_pprl

_NAME = ("given_name", "surname")
_ADDRESS = ("street", "city", "postcode")


def _in_one_line(file: Path, folder: Path) -> Path:
    joined = pl.read_csv(file, infer_schema=False).with_columns(
        name=pl.concat_str(_NAME, separator=" ", ignore_nulls=True),
        address=pl.concat_str(_ADDRESS, separator=" ", ignore_nulls=True),
    )
    joined.drop(*_NAME, *_ADDRESS).write_csv(folder / file.name)
    return folder / file.name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        links = Path(folder, "links.csv")
        apart = owners_files(arguments.case)
        forms = {"In their own columns": apart, "In one line": [_in_one_line(file, Path(folder)) for file in apart]}
        run_pprl("link", *apart, "--out", links)  # may compile
        seconds: dict[str, list[float]] = {form: [] for form in forms}
        f1 = {}
        for _ in range(arguments.runs):
            for form, files in forms.items():
                seconds[form].append(run_pprl("link", *files, "--out", links, "--seed", 1).cpu_seconds)
                f1[form] = f1_of(links, arguments.case)
    medians = {form: median(times) for form, times in seconds.items()}
    unsplit = medians["In their own columns"]
    print(f"\nOn {machine()}.")
    rows = ([form, f"{time:.1f}", f"{time / unsplit:.2f}", f"{f1[form]:.4f}"] for form, time in medians.items())
    print_table(["Names and addresses", "CPU seconds", "Ratio", "F1"], rows)


if __name__ == "__main__":
    main()
