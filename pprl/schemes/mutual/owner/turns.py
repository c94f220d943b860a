"""An owner's turn on another's rows: it multiplies their points by its turn key, and the last owner makes them tags."""

from pprl.core.arrays import Bytes
from pprl.schema.schema import Schema
from pprl.schemes.interface import TurnRequest
from pprl.schemes.match_keys.layout import TAG_BYTES
from pprl.schemes.mutual.layout import MutualLayout
from pprl.schemes.mutual.owner.curve import Steps
from pprl.schemes.mutual.owner.points import Stage, curve_key, sorted_within_kinds
from pprl.schemes.mutual.owner.workers import Workers
from pprl.schemes.mutual.wire import POINT_BYTES


class Side:
    def __init__(self, schema: Schema) -> None:
        self._layout = MutualLayout.of(schema)
        self._workers = Workers()

    def take(self, request: TurnRequest) -> Bytes:
        route = request.route
        place = route.index(request.signer.name)
        points = Stage(request.shared_keys, request.epoch, route[:place]).open(request.heads, request.previous)
        key = curve_key(request.owner_keys, request.epoch)
        if place == len(route) - 1:
            return sorted_within_kinds(self._layout, self._workers.apply_key(Steps.TO_TAGS, key, points), TAG_BYTES)
        rows = sorted_within_kinds(self._layout, self._workers.apply_key(Steps.NONE, key, points), POINT_BYTES)
        return Stage(request.shared_keys, request.epoch, route[: place + 1]).seal(rows, request.signer)
