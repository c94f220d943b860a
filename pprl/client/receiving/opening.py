"""Make one owner's table from the parts of its release, for the records whose keys the unit hands over."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import polars as pl

from pprl.agreement.identity import Card
from pprl.agreement.sealing.cells import Cells
from pprl.agreement.sealing.further_parts import KEY, FurtherPart, key_starts
from pprl.agreement.sealing.payload import DELETION_MARK, ROW_MARK, codes_in, from_lines
from pprl.agreement.sealing.references import open_references
from pprl.agreement.studies.terms import POSSIBLE_MATCH, STUDY_COLUMNS, Form, OwnerPayloadTerms
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.agreement.wire.linkage_pb2_grpc import LinkageServiceStub
from pprl.client.membership import Membership
from pprl.client.receiving.downloads import cells_of, parts_of
from pprl.client.receiving.opened_rows import OpenedRows, load_opened, save_opened
from pprl.client.receiving.study_ids import study_ids_as_text, unpack_study_ids
from pprl.core.arrays import Flags, Integers, spans
from pprl.core.errors import PprlError
from pprl.core.options import Role

_PROBABILITY_DECIMALS = 4  # further digits would show the noise of 32-bit floats
_OPEN_BATCH = 1 << 15  # payloads held as Python objects at one time


@dataclass(frozen=True, repr=False)
class OpenedRelease:
    records: pl.DataFrame
    """The study ID and link probability of each included record, with or without payload."""
    table: pl.DataFrame
    codes: pl.DataFrame


def open_release(
    member: Membership,
    run: int,
    release: wire.ReleaseListing,
    declined: Sequence[int],
    advance: Callable[[float], None],
) -> OpenedRelease:
    owner = member.manifest.card(release.owner, Role.OWNER)
    if owner is None:
        raise PprlError("The unit lists a release by someone who is no owner in this project. Tell the other parties.")
    study = member.manifest.studies[member.study_name]
    terms = study.of(owner.name)
    included = _fetch_keys(member, run, release, declined)
    records = _records_of(included)
    keys = _as_keys(included.keys, records.height)
    is_latecomer = _as_flags(included.latecomers, records.height)
    opener = _Opener(member, run, owner, terms, parts_of(release), key_starts(keys), records["study_id"], declined)

    # A reference opens once its person is included, so rows that have any are opened afresh each time.
    digests = tuple(part.digest for part in opener.parts)
    earlier = None if terms.columns_in(Form.PERSON) else load_opened(member, owner.name, digests)
    is_lacking = np.ones(len(keys), np.bool_)
    if earlier:
        is_lacking = ~pl.Series(opener.names).is_in(pl.Series(earlier.records).implode()).to_numpy()
    pieces = [earlier.rows] if earlier else []
    if not earlier or (is_lacking & ~is_latecomer).any():
        pieces.append(opener.first_part(keys, np.flatnonzero(is_lacking & ~is_latecomer), advance))
    pieces += opener.further_parts(is_lacking, parts_opened=len(earlier.parts) - 1 if earlier else 0)

    places = pl.DataFrame({"record": opener.names}).with_row_index("place")
    rows = _in_order(pl.concat(pieces), places)
    save_opened(member, owner.name, OpenedRows(digests, opener.names, rows.drop("place")))

    # A record may have any number of payload rows, and each gets its study ID and link probability.
    cells, meanings = (
        pl.DataFrame([rows[f"{kind} {number}"].alias(name) for number, name in enumerate(terms.payload)])
        for kind in ("cell", "meaning")
    )
    table = records[rows["place"]].hstack(cells.get_columns())
    if study.flags_records_of(owner.name):
        flags = pl.Series(POSSIBLE_MATCH, _as_flags(included.possible_matches, records.height))
        table = table.with_columns(flags.gather(rows["place"]))
    return OpenedRelease(records, table, codes_in(cells, meanings))


@dataclass(frozen=True, repr=False)
class _Opener:
    """Opens the parts of one owner's release. Its methods give rows as `OpenedRows` has them."""

    member: Membership
    run: int
    owner: Card
    terms: OwnerPayloadTerms
    parts: list[wire.PartListing]
    names: np.ndarray
    """The start of each included record's payload key to the first part."""
    study_ids: pl.Series
    declined: Sequence[int]

    def first_part(self, keys: np.ndarray, wanted: Integers, advance: Callable[[float], None]) -> pl.DataFrame:
        cells = Cells(cells_of(self.member, self.run, self.owner, self.parts, 0))
        return self._with_references(self._unlock(cells, 0, keys[wanted], wanted, advance), keys)

    def further_parts(self, is_lacking: Flags, parts_opened: int) -> list[pl.DataFrame]:
        """The rows of the new parts, and of the parts that were opened before for the records that are new."""
        first_wanted = 1 if is_lacking.any() else parts_opened + 1
        if first_wanted >= len(self.parts) or not len(self.names):
            return []
        sealed = {
            number: FurtherPart(cells_of(self.member, self.run, self.owner, self.parts, number))
            for number in range(first_wanted, len(self.parts))
        }
        lacking = np.packbits(is_lacking).tobytes()
        request = wire.FetchPartKeysRequest(
            run=self.run,
            release=self.parts[0].digest,
            parts_opened=parts_opened,
            lacking=lacking,
            declined=self.declined,
        )

        def open_each(unit: LinkageServiceStub) -> Iterator[pl.DataFrame]:
            sent = groupby(unit.FetchPartKeys(request), key=lambda response: response.part)
            for number, part in sealed.items():
                places = np.flatnonzero(is_lacking | (number > parts_opened))
                sent_number, responses = next(sent, (0, iter(())))
                content = b"".join(response.keys for response in responses) if sent_number == number else b""
                keys = _as_keys(content, len(places))
                has_cells = part.has_cells_for(keys)
                yield self._with_references(self._unlock(part.cells, number, keys[has_cells], places[has_cells]), keys)

        return self.member.call(lambda unit: list(open_each(unit)))

    def _unlock(
        self,
        cells: Cells,
        part: int,
        keys: np.ndarray,
        places: Integers,
        advance: Callable[[float], None] = lambda _share: None,
    ) -> pl.DataFrame:
        batches = []
        for span in spans(len(keys), _OPEN_BATCH) or [slice(0, 0)]:  # an empty batch still gives the columns
            opened = from_lines(cells.unlock(keys[span].tobytes()), self.terms.payload, self._subject)
            columns = {"record": self.names[places[span][opened.payload_of_row]], "mark": opened.marks}
            columns |= {f"cell {number}": column for number, column in enumerate(opened.rows)}
            columns |= {f"meaning {number}": column for number, column in enumerate(opened.meanings)}
            batches.append(pl.DataFrame(columns).with_columns(part=pl.lit(part, pl.UInt16)))
            advance(span.stop / max(len(keys), 1))
        return pl.concat(batches)

    def _with_references(self, rows: pl.DataFrame, keys: np.ndarray) -> pl.DataFrame:
        """Turn references, as to a baby's mother, into study IDs. One to a person without a key becomes empty."""
        columns = [f"cell {self.terms.payload.index(name)}" for name in self.terms.columns_in(Form.PERSON)]
        if not columns:
            return rows
        places = open_references(pl.concat(rows[name] for name in columns), keys.tobytes(), self._subject)
        opened = self.study_ids.gather(places)
        count = rows.height
        return rows.with_columns(opened.slice(number * count, count).alias(name) for number, name in enumerate(columns))

    @property
    def _subject(self) -> str:
        return f"{self.owner.name}'s payload"


def _in_order(rows: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """The rows that still count, each with its record's `place`, in order of place and then of part.

    Among rows with one row key, those count that are in the last part.
    """
    keyed = rows.select("record", "part", "mark", digest=pl.col("mark").str.slice(len(ROW_MARK))).with_row_index("row")
    last_parts = keyed.filter(pl.col("part") > 0, pl.col("digest") != "").group_by("digest").agg(last=pl.max("part"))
    counts = (pl.col("part") >= pl.col("last").fill_null(0)) & ~pl.col("mark").str.starts_with(DELETION_MARK)
    kept = keyed.join(last_parts, on="digest", how="left").filter(counts).select("record", "part", "row")
    kept = kept.join(places, on="record").sort("place", "part", "row")
    return rows[kept["row"]].with_columns(kept["place"])


def _fetch_keys(
    member: Membership, run: int, release: wire.ReleaseListing, declined: Sequence[int]
) -> wire.FetchKeysResponse:
    """The unit's answers, joined into one."""
    request = wire.FetchKeysRequest(run=run, release=release.digest, declined=declined)
    batches = member.call(lambda unit: list(unit.FetchKeys(request)))
    names = wire.FetchKeysResponse.DESCRIPTOR.fields_by_name
    return wire.FetchKeysResponse(**{name: b"".join(getattr(batch, name) for batch in batches) for name in names})


def _records_of(included: wire.FetchKeysResponse) -> pl.DataFrame:
    study_ids = study_ids_as_text(unpack_study_ids(included.study_ids))
    rounded = np.frombuffer(included.probabilities, "<f4").astype(float).round(_PROBABILITY_DECIMALS)
    probabilities = pl.Series(rounded, nan_to_null=True)
    return pl.DataFrame(dict(zip(STUDY_COLUMNS, [study_ids, probabilities], strict=True)))


def _as_keys(content: bytes, records: int) -> np.ndarray:
    if len(content) != records * KEY.itemsize:
        raise PprlError("The unit did not send a payload key for each included record. Fetch again.")
    return np.frombuffer(content, KEY)


def _as_flags(content: bytes, records: int) -> Flags:
    if len(content) != records:
        raise PprlError("The unit did not flag each included record, as the protocol and the study's terms have it do.")
    return np.asarray(np.frombuffer(content, np.uint8) != 0)
