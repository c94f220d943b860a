"""What an upload holds where whole filters are sent. It has no sample.

A row's head is a filter, padded with zeros to whole words. Bit n is bit n % 8 of byte n / 8. The body is the filter's
blocking keys, if the project has any.
"""

from pprl.core.arrays import words_for
from pprl.core.row_blocks import WORD, RowShape
from pprl.linkage.settings import Settings
from pprl.schema.schema import Schema


def row_shape(schema: Schema, settings: Settings) -> RowShape:
    key_words = settings.block_keys.words(schema) if settings.block_keys else 0
    return RowShape(head_bytes=words_for(schema.length) * WORD.itemsize, body_bytes=key_words * WORD.itemsize)
