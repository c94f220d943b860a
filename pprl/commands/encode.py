"""`pprl encode`: write a table's filters in the format of clkhash and anonlink."""

from pathlib import Path
from typing import Annotated

import typer

from pprl.commands.console import add_json, offers_json, refuse_overwrite, say, warn
from pprl.commands.tables import Reading, reads_tables


@offers_json
@reads_tables
def encode(
    reading: Reading,
    file: Path,
    schema: Annotated[Path, typer.Option(help="A clkhash schema in JSON, or one of ours in TOML.")],
    secret_file: Annotated[Path, typer.Option(help="A file that holds the secret, on one line.")],
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("clks.json"),
) -> None:
    """Encode a table into a clks.json, for anonlink or `pprl link`. The filters are in the order of the rows."""
    from pprl.core.documents import read_text
    from pprl.interchange.clks import encode_table, export_clks

    refuse_overwrite([file, schema, secret_file], out)
    table, mapping = reading.tables([file])[0]
    secret = read_text(secret_file).strip("\r\n")
    if secret != secret.strip() or not (secret.isascii() and secret.isprintable()):
        warn(
            f"{secret_file} has spaces at an end, several lines or characters beyond ASCII. They are part of the "
            "secret, and filters match only if every party's copy has exactly the same."
        )
    filters = encode_table(table, mapping, schema, secret.encode(), warn)
    export_clks(filters, out)
    add_json(file=out, filters=len(filters))
    say(f"Wrote {len(filters):,} filters to {out}. Next: link it with files that were encoded under the same secret.")
