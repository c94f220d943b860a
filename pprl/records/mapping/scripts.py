"""Names that a file has both in their own script and in Latin letters.

The Latin spelling is the first value, and the other is a further one. So a file meets both those that have only the
Latin spelling and those that have only the script, whose transliteration may differ from it.
"""

import polars as pl

from pprl.records.headers import Piece
from pprl.records.mapping.ownership import own_headings
from pprl.records.mapping.sampling import sample
from pprl.records.table import Table
from pprl.schema.schema import NAMES, SWAPPABLE, Kind

_OTHER_LETTER = r"[\pL&&[^\p{Latin}\p{Common}]]"
_LATIN_LETTER = r"\p{Latin}"
_LEAST_SHARE_WITH_BOTH = 0.05
"""The share of cells that must have words in two scripts. Where fewer do, those are slips of the keyboard."""


def other_script_headers(table: Table) -> dict[Kind | Piece, str]:
    """The columns of names that are not in Latin letters, if other columns give the whole name in those."""
    headings = own_headings(table.columns).items()
    names = {header: heading.meant for header, heading in headings if heading.meant in (*NAMES, Piece.FULL_NAME)}
    names = {header: names[header] for header, heading in headings if header in names and not heading.further}
    kinds = list(names.values())
    is_name_repeated = len(set(kinds)) < len(kinds) or (Piece.FULL_NAME in kinds and len(kinds) > 1)
    if not is_name_repeated:
        return {}
    others = [header for header in names if _is_mostly_in_other_script(sample(table[header]))]
    latin = {meant for header, meant in names.items() if header not in others}
    is_whole = Piece.FULL_NAME in latin or latin >= set(SWAPPABLE)
    return {names[header]: header for header in others if is_whole or names[header] in latin}


def _is_mostly_in_other_script(names: pl.Series) -> bool:
    return bool(names.str.contains(_OTHER_LETTER).sum() > len(names) / 2)


def has_both_scripts(cells: pl.Series) -> bool:
    """Whether a column's cells give names twice, as `王伟 (Wang Wei)` does."""
    return bool(_has_both(cells).sum() > _LEAST_SHARE_WITH_BOTH * cells.count())


def in_one_script(cells: pl.Series, *, latin: bool) -> pl.Series:
    """The cells with only their Latin words, or only their other words, wherever a cell has both."""
    unwanted = _OTHER_LETTER if latin else _LATIN_LETTER
    kept = cells.str.replace_all(rf"{unwanted}(?:{unwanted}|[\pM.'-])*|[()\[\]/（）]", " ")  # noqa: RUF001
    return kept.str.strip_chars(" ,;|-").zip_with(_has_both(cells).fill_null(False), cells)


def _has_both(cells: pl.Series) -> pl.Series:
    has_other = cells.str.contains(_OTHER_LETTER)
    if not has_other.any():
        return has_other
    return has_other & cells.str.contains(rf"(?:^|[^\pL]|\p{{Han}}){_LATIN_LETTER}{{2,}}(?:$|[^\pL]|\p{{Han}})")
