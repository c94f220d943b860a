"""What the blind profile makes of a schema."""

from pprl.schemes.match_keys.rules import MatchKeyRules

Rules = MatchKeyRules
