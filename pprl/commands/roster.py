"""`pprl roster`: find documents that look like lists of people."""

from pathlib import Path
from typing import Annotated

import typer

from pprl.commands.console import add_json, offers_json, say, warn
from pprl.commands.tables import Encoding, Layout, Reading

_Names = Annotated[Path | None, typer.Option(help="A table of your own people, whose names are the dictionary.")]


@offers_json
def roster(
    documents: Annotated[list[Path], typer.Argument(help="Text or HTML files.")],
    names: _Names = None,
    encoding: Encoding = None,
    layout: Layout = None,
) -> None:
    """Rank documents by the share of their distinct words that are names (Sweeney's RosterFinder)."""
    from pprl.evaluation.roster import dictionary_for, rank_documents

    if not names:
        warn("The dictionary holds English given names only. --names FILE gives a better one.")
    people = Reading(encoding=encoding, layout=layout).other_table(names) if names else None
    ranked = rank_documents(documents, dictionary_for(people, warn), encoding)
    add_json(documents=[dict(zip(("rank", "names", "words", "document"), row, strict=True)) for row in ranked])
    say("rank   names  words  document")
    for rank, name_count, word_count, path in ranked:
        say(f"{rank:.3f} {name_count:>6} {word_count:>6}  {path}")
