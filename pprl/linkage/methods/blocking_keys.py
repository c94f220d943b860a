"""The plan of the blocking keys that owners send beside their filters. The unit knows it, and cannot make the keys."""

from dataclasses import dataclass
from itertools import combinations

from pprl.core.errors import InputError
from pprl.schema.schema import NAMES, Field, Kind, Schema

GRAM_KEYS = 12
"""The blocking keys of a field under q-gram blocking: its q-grams, and those without each character in turn."""

_MAX_DEFAULT_FIELDS = 6
"""The most fields to take where none are named. It bounds a record's blocking keys: six fields make 15 pairs."""


@dataclass(frozen=True)
class BlockKeys:
    kind: str
    """`standard`, `phonetic` or `q-gram`."""
    fields: tuple[str, ...] = ()
    """The names of the fields, or none for those with the most bits."""
    together: int = 2
    """How many fields make one blocking key."""

    def groups(self, schema: Schema) -> list[tuple[Field, ...]]:
        """The sets of fields that keys are made from, in the order in which the keys are sent."""
        fields = self._named_fields(schema) or _default_fields(schema)
        if self.kind == "phonetic" and not any(field.kind in (*NAMES, Kind.TEXT) for field in fields):
            raise InputError("Phonetic keys need a field that is a name or text. Add one, or choose standard-keys.")
        if self.kind == "q-gram":
            return [(field,) for field in fields]
        # A key of all the fields would be lost to a single error.
        all_but_one = max(1, len(fields) - 1)
        return list(combinations(fields, min(self.together, all_but_one)))

    def words(self, schema: Schema) -> int:
        """How many blocking keys a record has. Each is a 64-bit word, and zero where the record lacks it."""
        keys_per_group = GRAM_KEYS if self.kind == "q-gram" else 1
        return len(self.groups(schema)) * keys_per_group

    def _named_fields(self, schema: Schema) -> list[Field]:
        by_name = {field.name.casefold(): field for field in schema.fields}
        for name in self.fields:
            if name.casefold() not in by_name:
                raise InputError(
                    f"The blocking keys name the field '{name}', which the schema lacks. "
                    "Spell each field's name as the schema does."
                )
        return [by_name[name.casefold()] for name in self.fields]


def _default_fields(schema: Schema) -> list[Field]:
    """The fields with the most bits. Sex divides people too little to be one, unless there is nothing else."""
    selective = [field for field in schema.fields if field.kind is not Kind.SEX]
    selective.sort(key=lambda field: -field.bits)
    return selective[:_MAX_DEFAULT_FIELDS] or list(schema.fields)
