"""What the unit holds of a row once every owner has taken its turn."""

from pprl.core.row_blocks import RowShape
from pprl.schema.schema import Schema
from pprl.schemes.match_keys.layout import TAG_BYTES
from pprl.schemes.mutual.layout import MutualLayout


def turned_shape(schema: Schema) -> RowShape:
    """A tag for each match-key, and nothing else."""
    return RowShape(head_bytes=TAG_BYTES * len(MutualLayout.of(schema).keys), body_bytes=0)
