"""What the codes in a study's tables mean, as far as the owners' files said so."""

from pathlib import Path

import polars as pl

CODEBOOK_FILE = "payload.codebook.csv"
"""The name of the codebook. No owner's name has a dot, so no owner's table has this name."""

_COLUMNS = {"owner": pl.String, "column": pl.String, "code": pl.String, "label": pl.String, "missing": pl.Boolean}


def codebook_of(codes_by_owner: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """The codebook, with a row for each labelled or missing-value code that an included person has."""
    frames = [codes.select(pl.lit(owner).alias("owner"), pl.all()) for owner, codes in codes_by_owner.items()]
    codebook = pl.concat([pl.DataFrame(schema=_COLUMNS), *frames]).unique(["owner", "column", "code"])
    return codebook.sort("owner", "column", pl.col("code").cast(pl.Float64, strict=False), "code", nulls_last=True)


def notes_on_missing_codes(path: Path, codes: pl.DataFrame) -> list[str]:
    """A warning for a file that cannot mark these codes as missing, so that -9 would count in a mean."""
    columns = codes.filter("missing")["column"].unique(maintain_order=True)
    if columns.is_empty():
        return []
    return [
        f"{path}: some codes in {', '.join(map(repr, columns))} stand for a missing value, and the file cannot mark "
        f"them so. {CODEBOOK_FILE} lists them."
    ]
