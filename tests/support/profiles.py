"""Run a test on every profile but those that it names, so that a further profile is tested without an edit."""

import pytest

from pprl.core.options import Profile
from pprl.schemes.interface import has_turns

LIKE_STANDARD = (Profile.FIELDS, Profile.HARDENED)
"""These profiles are sent, stored and erased by the code of the standard one. Only their bits and scores differ."""


def profiles(*, but=()):
    return [profile for profile in Profile if profile not in but]


def every_profile(*, but=(), with_turns=False):
    """A decorator that gives a test, and the fixtures that it uses, each `profile` in turn.

    Profiles in which the owners take turns cost milliseconds a record, so they are tried only `with_turns`.
    """
    but = [*but, *(() if with_turns else filter(has_turns, Profile))]
    return pytest.mark.parametrize("profile", profiles(but=but), scope="module")
