"""The files of a clerical sample: a request for each owner, and the sheet that the reviewers fill in."""

import csv
import io
from pathlib import Path

from linkage_unit.review.sample import ClericalSample
from pprl.agreement.review_request import ReviewRequest
from pprl.core.documents import MAX_DOCUMENT_BYTES, read_text
from pprl.core.errors import InputError

SHEET_NAME = "verdicts.csv"
_HEADERS = ("one", "other", "verdict")
_SEPARATORS = ",;\t"
_VERDICTS = {
    **dict.fromkeys(["same", "yes", "y", "match", "true", "1"], True),
    **dict.fromkeys(["different", "no", "n", "non-match", "false", "0"], False),
    **dict.fromkeys(["unsure", "?"]),
}
_ROWS_NAMED = 10


def sample_files(sample: ClericalSample, fingerprint: str) -> dict[str, bytes]:
    """Each file's content by its name. The sheet does not say what the run made of a pair, so as not to sway anyone."""
    lines = [",".join(_HEADERS), *(f"{pair.one},{pair.other}," for pair in sample.pairs)]
    files = {SHEET_NAME: "\n".join([*lines, ""]).encode()}
    for owner, items in sample.items.items():
        handles = {code: bytes.fromhex(item.record.partition(":")[2]) for code, item in items.items()}
        request = ReviewRequest(project=bytes.fromhex(fingerprint), owner=owner, items=handles)
        files[f"{owner}.request.json"] = request.to_json()
    return files


def read_verdicts(path: Path, sample: ClericalSample) -> dict[int, bool | None]:
    """The sheet's verdicts, by the places of their pairs in the sample. None stands for "unsure"."""
    places = {frozenset([pair.one, pair.other]): place for place, pair in enumerate(sample.pairs)}
    verdicts: dict[int, bool | None] = {}
    problems = []
    for number, (one, other, word) in _rows_of(path).items():
        place = places.get(frozenset([one, other]))
        if place is None:
            problems.append(f"row {number} is no pair of the present sample")
        elif word and word not in _VERDICTS:
            problems.append(f"the verdict in row {number} is not same, different or unsure")
        elif word and verdicts.setdefault(place, _VERDICTS[word]) != _VERDICTS[word]:
            problems.append(f"row {number} contradicts an earlier row on that pair")
    if len(problems) > _ROWS_NAMED:
        problems[_ROWS_NAMED:] = [f"and {len(problems) - _ROWS_NAMED:,} more"]
    if problems:
        raise InputError.listing(f"No verdict was taken from {path.name}", problems)
    if not verdicts:
        raise InputError(f"{path.name} has no verdict yet. Write same, different or unsure in its column 'verdict'.")
    return verdicts


def _rows_of(path: Path) -> dict[int, list[str]]:
    """The three cells of each row under the header, by the row's number. Further columns, such as notes, are free."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods") or path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise InputError(f"Save {path.name} as CSV, of at most {MAX_DOCUMENT_BYTES >> 20} MiB.")
    text = read_text(path)
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        try:
            rows = [[cell.strip().lower() for cell in row] for row in reader]
        except csv.Error:
            continue
        for above, header in enumerate(rows):
            if set(_HEADERS) <= set(header):
                columns = [header.index(name) for name in _HEADERS]
                cells = ([row[column] if column < len(row) else "" for column in columns] for row in rows[above + 1 :])
                return {number: row for number, row in enumerate(cells, above + 2) if any(row)}
    raise InputError(f"{path.name} is not a sheet of verdicts: it lacks the columns one, other and verdict.")
