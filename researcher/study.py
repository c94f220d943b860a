"""Fetch and open what the owners released."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from pprl.errors import InputError, PprlError
from pprl.options import Role
from pprl.progress import Progress
from pprl.protocol.cells import Cells
from pprl.protocol.manifest import STUDY_COLUMNS
from pprl.protocol.party import Membership
from pprl.protocol.payload import from_lines
from pprl.protocol.quality import Quality
from pprl.protocol.sealed import file_digest, read_sealed
from pprl.protocol.sizes import ID_BYTES
from pprl.protocol.wire import linkage_pb2 as wire
from pprl.records.output import hexadecimal


@dataclass(frozen=True)
class Study:
    tables: dict[str, pl.DataFrame]
    quality: Quality


def fetch_study(member: Membership, by_hand: list[Path], progress: Progress) -> Study:
    carried, tables = {file_digest(path): path for path in by_hand}, {}
    with member.unit() as unit, TemporaryDirectory(dir=member.folder) as scratch:
        study = unit.GetStudy(wire.GetStudyRequest(), timeout=60)
        _check_carried(study, carried)
        for listing in study.releases:
            owner = member.manifest.card(listing.owner, Role.OWNER)
            if owner is None:
                raise PprlError("The unit lists a release by someone who is no owner in this project.")
            with progress.stage(f"open {owner.name}") as advance:
                path = carried.get(listing.digest, Path(scratch, "sealed"))
                if listing.digest not in carried:
                    with path.open("wb") as stream:
                        request = wire.FetchSealedRequest(run=study.run, release=listing.digest)
                        stream.writelines(response.content for response in unit.FetchSealed(request))
                cells = Cells(read_sealed(path, owner, member.identity, member.fingerprint))
                keys = list(unit.FetchKeys(wire.FetchKeysRequest(run=study.run, release=listing.digest)))
                tables[owner.name] = _table(cells, keys, member, owner.name, advance)
    return Study(tables, Quality.from_json(study.quality, "What the unit sent"))


def _check_carried(study: wire.GetStudyResponse, carried: dict[bytes, Path]) -> None:
    listed = {listing.digest for listing in study.releases}
    problems = [
        f"{path} is damaged, or is no owner's present release"
        for digest, path in carried.items()
        if digest not in listed
    ]
    problems += [
        f"{listing.owner}'s sealed file travels by hand: name it with --sealed FILE"
        for listing in study.releases
        if listing.by_hand and listing.digest not in carried
    ]
    if problems:
        raise InputError.listing("Cannot open the study", problems)


def _table(
    cells: Cells,
    responses: list[wire.FetchKeysResponse],
    member: Membership,
    owner: str,
    advance: Callable[[float], None],
) -> pl.DataFrame:
    parts = []
    for response in responses or [wire.FetchKeysResponse()]:
        columns = member.manifest.policy.terms(owner).payload
        records, rows = from_lines(cells.unlock(response.keys), columns, f"{owner}'s payload")
        probabilities = pl.Series(np.frombuffer(response.probabilities, "<f4").astype(float).round(4), nan_to_null=True)
        head = pl.DataFrame([hexadecimal(response.study_ids, ID_BYTES, "S"), probabilities.alias("p")], STUDY_COLUMNS)
        parts.append(head[records].hstack(rows.get_columns()))
        advance(len(parts) / max(len(responses), 1))
    return pl.concat(parts)
