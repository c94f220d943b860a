"""What every profile on match-keys makes of a schema."""

from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.schema.schema import NO_HARDENING, Schema
from pprl.schemes.match_keys.keys import keys_of_unlisting_terms, match_keys
from pprl.schemes.match_keys.layout import BlindLayout


class MatchKeyRules:
    owners_find_duplicates = True

    def spelled_out(self, schema: Schema, profile: Profile) -> Schema:
        return schema.under(profile)

    def opened(self, schema: Schema) -> Schema:
        return schema.model_copy(update={"match_keys": None})

    def in_terms(self, schema: Schema, *, are_new: bool) -> Schema:
        """New terms list the best match-keys for their fields, and stored terms keep those that they always had."""
        if schema.match_keys:
            return schema
        keys = match_keys(schema) if are_new else keys_of_unlisting_terms(schema)
        return schema.model_copy(update={"match_keys": keys})

    def check(self, schema: Schema) -> None:
        if schema.steps != NO_HARDENING:
            raise InputError(
                f"The {schema.profile} profile sends no whole filter, so it takes no hardening. "
                "Remove the [hardening] table from the schema."
            )
        BlindLayout.of(schema)  # refuses fields that tell too little, and match-keys of unknown pieces
