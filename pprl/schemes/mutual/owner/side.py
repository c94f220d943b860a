"""An owner's rows under the mutual profile. They follow from the present extract, and from nothing sent before."""

from collections.abc import Callable, Mapping
from functools import cache, partial

import numpy as np

from pprl.core.arrays import Integers
from pprl.core.columns import DictionaryColumn
from pprl.core.handles import Handles
from pprl.core.row_blocks import WORD, RowParts
from pprl.linkage.settings import Settings
from pprl.records.extract import Extract
from pprl.schema.schema import Schema
from pprl.schemes.interface import Draft, DraftRequest, Fitness
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.owner.dummies import cut_to_padding
from pprl.schemes.match_keys.owner.file_rows import FileRows
from pprl.schemes.match_keys.owner.key_coverage import measure_key_coverage
from pprl.schemes.match_keys.owner.key_groups import seed_holders
from pprl.schemes.match_keys.owner.persons import examine_file
from pprl.schemes.match_keys.owner.sent_rows import SentRows, only_rows, without_gaps
from pprl.schemes.match_keys.sample_bytes import pack_sample
from pprl.schemes.mutual.layout import MutualLayout
from pprl.schemes.mutual.owner.curve import Steps, apply_key
from pprl.schemes.mutual.owner.in_clear import own_non_matches
from pprl.schemes.mutual.owner.points import Stage, curve_key, sorted_within_kinds
from pprl.schemes.mutual.owner.seeds import RealSeeds, filler_key, filler_seeds
from pprl.schemes.mutual.owner.workers import Workers
from pprl.schemes.mutual.wire import POINT_BYTES, row_shape
from pprl.schemes.owner.keys import Keys


class Side:
    def __init__(self, schema: Schema, settings: Settings) -> None:
        self._schema = schema
        self._layout = MutualLayout.of(schema)
        self.shape = row_shape(self._layout)

    def draft(self, request: DraftRequest) -> Draft:
        layout = self._layout
        total = request.padding.total
        with request.progress.stage("sample"):
            # An owner sees its own values, so it finds its duplicates by comparing whole fields.
            file = FileRows.of(request.fields, request.persons, BlindLayout.of(self._schema), request.shared_keys)
            leaders = examine_file(file.rows, file.persons, duplicates=request.duplicates)[0].leaders
            non_matches = own_non_matches(layout, file.rows, leaders[file.persons], padded=total > 0)
        with request.progress.stage("match-keys"):
            real = seed_holders(file.rows.under(layout.keyed), leaders[file.persons])
            rows = SentRows.of(request, file, leaders, real)
            marks = rows.marks(filler_key(request.owner_keys, request.epoch))
        return rows.draft(marks, partial(self._maker, rows), pack_sample(cut_to_padding(non_matches, total)))

    def fitness(self, extract: Extract, *, duplicates: bool, thorough: bool) -> Fitness:
        if not thorough:
            return Fitness({})
        return measure_key_coverage(extract, self._layout.keyed, duplicates_declared=duplicates).fitness()

    def probe(self, columns: Mapping[str, DictionaryColumn], keys: Keys) -> bytes:
        """The probes' seeds, and the first one's tags under a stand-in turn key that every owner can make."""
        fields = {name: without_gaps(column) for name, column in columns.items()}
        rows = np.arange(len(next(iter(fields.values())).codes))
        seeds = RealSeeds.of(self._layout, fields, keys).of_rows(rows)
        tags = apply_key(Steps.FROM_SEEDS | Steps.TO_TAGS, keys.derive("mutual probes"), seeds[0].tobytes())
        return seeds.tobytes() + tags + bytes(self._layout.sizes.values())

    def _maker(self, sent: SentRows, wanted: Integers) -> Callable[[slice], RowParts]:
        """A function that makes any run of the wanted rows.

        Only their values are digested, so a small update costs little.
        """
        layout = self._layout
        request = sent.request
        is_of_file = wanted < len(sent.file.rows)
        places_among_real = np.cumsum(is_of_file) - 1
        workers = Workers()
        stage = Stage(request.shared_keys, request.epoch, [request.signer.name])

        @cache
        def real_seeds() -> RealSeeds:
            fields = only_rows(request.fields, sent.file.sources[wanted[is_of_file]])
            return RealSeeds.of(layout, fields, request.shared_keys)

        def make(span: slice) -> RowParts:
            rows = wanted[span]
            key = filler_key(request.owner_keys, request.epoch)
            seeds = filler_seeds(layout, key, Handles(sent.handles[rows]), sent.serials[rows])
            is_real = sent.real[:, rows].T
            if is_real.any():
                of_file = is_of_file[span]
                seeds[is_real] = real_seeds().of_rows(places_among_real[span][of_file])[is_real[of_file]]
            points = workers.apply_key(Steps.FROM_SEEDS, curve_key(request.owner_keys, request.epoch), seeds.tobytes())
            sealed = stage.seal(sorted_within_kinds(layout, points, POINT_BYTES), request.signer)
            return RowParts(sealed.view(WORD), np.empty((len(rows), 0), np.uint8))

        return make
