"""What a schema works out from its settings."""

import math

import pytest

from pprl.core.options import Profile
from pprl.schema.schema import Field, Hardening, Schema
from pprl.schemes.filters.rules import epsilon, field_segments
from pprl.schemes.profiles import under_profile

FIELDS = (
    Field(name="given", kind="given_name", bits=100),
    Field(name="born", kind="date_of_birth", bits=60),
    Field(name="family", kind="surname", bits=20),
    Field(name="sex", kind="sex", bits=5),
)


def test_the_fields_profile_shares_out_the_filter_and_gives_both_names_the_same_length():
    segments = field_segments(Schema(profile="fields", filter_bits=320, fields=FIELDS))
    assert segments == [range(96), range(96, 192), range(192, 288), range(288, 320)]


def test_leaving_the_hardened_profile_drops_its_length_and_hardening():
    standard = Schema(profile="standard", fields=FIELDS)
    hardened = under_profile(standard, Profile.HARDENED)
    assert (hardened.length, hardened.steps.diffusion) == (8192, 64)
    assert under_profile(hardened, Profile.STANDARD) == standard


@pytest.mark.parametrize(
    ("steps", "differing_bits"),
    [({}, 382), ({"rule_90": True}, 764), ({"balance": True}, 764), ({"diffusion": 8}, 1024), ({"fold": 2}, 256)],
)
def test_epsilon_counts_every_bit_in_which_two_records_can_differ(steps, differing_bits):
    schema = Schema(profile="standard", fields=FIELDS, hardening=Hardening(flip=0.25, **steps))
    assert epsilon(schema) == pytest.approx(differing_bits * math.log(3))
