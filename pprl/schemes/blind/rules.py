"""What the blind profile makes of a schema."""

from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.schema.schema import NO_HARDENING, Schema
from pprl.schemes.match_keys.layout import BlindLayout


class Rules:
    owners_find_duplicates = True

    def spelled_out(self, schema: Schema, profile: Profile) -> Schema:
        return schema.under(profile)

    def opened(self, schema: Schema) -> Schema:
        return schema

    def check(self, schema: Schema) -> None:
        if schema.steps != NO_HARDENING:
            raise InputError("The blind profile sends no whole filter, so it takes no hardening.")
        BlindLayout.of(schema)  # refuses fields that give no match-key
