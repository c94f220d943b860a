"""What the mutual profile makes of a schema."""

from pprl.core.errors import InputError
from pprl.schema.schema import Schema
from pprl.schemes.match_keys.rules import MatchKeyRules


class Rules(MatchKeyRules):
    def check(self, schema: Schema) -> None:
        super().check(schema)
        if schema.validation_field:
            raise InputError(
                "The mutual profile takes no validation identifier. Its tags are made under the owners' secret, "
                f"so one owner and the unit together could find everyone's {schema.validation_field}. "
                "Remove validation_field from the schema."
            )
