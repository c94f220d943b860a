"""The compatibility tag of encoding version 1 is stored in every project, so it may never change.

The expected values are those of release 0.1.0. A failure here means that owners would be locked out of their projects.
"""

import hashlib
import json

import pytest

from pprl.records.cleaning import lookups, version_2
from pprl.schema.pieces import Rule
from pprl.schema.schema import Field, Kind, Phonetic, Schema
from pprl.schemes.blind.owner import entries
from pprl.schemes.filters.owner.tokens import phonetic_codes
from pprl.schemes.match_keys import keys as blind_keys
from pprl.schemes.match_keys import layout as blind_layout
from pprl.schemes.match_keys.owner import cutting as pieces
from pprl.schemes.owner.compatibility import Probes
from pprl.schemes.owner.keys import Keys
from pprl.schemes.profiles import settle_profile

KEYS = Keys(bytes(range(32)), b"a fingerprint")
KINDS = "given_name surname date_of_birth sex street postcode city middle_name phone email identifier text"
FIELDS = [Field(name=kind, kind=kind, bits=55) for kind in KINDS.split()]

SETTINGS = {
    "standard": {"profile": "standard"},
    "fields": {"profile": "fields"},
    "hardened": {"profile": "hardened"},
    "lookups": {"lookups": {"nicknames": {"ann": "anna"}, "missing": ["female"], "street_words": {"high": "hi"}}},
    "match keys": {"hardening": {"match_keys": True}},
    "every step": {"hardening": {"salt": "date_of_birth", "fold": 1, "rule_90": True, "diffusion": 3, "balance": True}},
}
TAGS = {
    "standard": "a3e8c50687476771405c9a24735f2e59d6d3adca0295e586ec78aabffb566bb3",
    "fields": "4d92de6797f25fcb09baef28bcb3414f71ef13fc2af42f2e6bf3f0a0681b24dc",
    "hardened": "aa2ac0a54cbd5c5ebd37e76706a34046ab1a0ef1f758692000bf80d980a2763d",
    "lookups": "1f52f9835fb7818c80dc275144fd2ded4c9c7449236d81690fecb66930bf046a",
    "match keys": "cbfcbf463a15bdfe0184c313d5a80b577549bfec36e84b097fca621f7aab593e",
    "every step": "e2a0d8fa5ce803560799fde72c77fb432ff317fd0ed2631d135259ddd4e7f117",
}


def tag(fields=FIELDS, **settings):
    return Probes(settle_profile(Schema(fields=fields, **{"profile": "standard", **settings}), None)).tag(KEYS).hex()


@pytest.mark.parametrize("name", SETTINGS)
def test_the_tag_of_each_profile_is_the_released_one(name):
    assert tag(**SETTINGS[name]) == TAGS[name]


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("soundex", "95328975cd51a607a6b160d7c5f3674e8df00aafd2794d3097fa9f070fb1e3d1"),
        ("nysiis", "46fc96556130a229aae81d03df8caf6a4577c226a2ec0af5db8997b80702cbc3"),
        ("double-metaphone", "748570ae187adfa7e5b3c89c7117ef8dcbefba07377c113e43cadab27bfda7b6"),
        ("none", "dac33015b5f05c21062475b3e29358051de318629e80a587d20c54cd42bc9da9"),
    ],
)
def test_the_tag_of_each_phonetic_method_is_the_released_one(method, expected):
    assert tag([Field(name="surname", kind="surname", bits=200, phonetic=method)]) == expected


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        (Phonetic.SOUNDEX, "5becbed43294d0f17a53b6255f6e410370b1eaeedc25119317c0604bf3fa8c2f"),
        (Phonetic.NYSIIS, "ce14efd1395c6a930088bbacd986840bd048e6f5a5ea5912ffebb1e3c70611a2"),
        (Phonetic.DOUBLE_METAPHONE, "8ccf5b9caeb2b46c51346fe04af82a7fe2e72e89bee8bb8c77dc83552cca9ed7"),
    ],
)
def test_the_installed_libraries_give_the_released_phonetic_codes(method, expected):
    codes = [phonetic_codes(name, method) for name in lookups.given_names()]
    assert hashlib.sha256(json.dumps(codes).encode()).hexdigest() == expected


def test_a_new_constant_beside_the_tables_leaves_the_tag_alone(monkeypatch):
    monkeypatch.setattr(lookups, "COUNTIES", ["kent"], raising=False)
    assert tag() == TAGS["standard"]


def test_a_changed_table_changes_the_tag(monkeypatch):
    monkeypatch.setitem(lookups.STREET_WORDS, "wharf", "whf")
    assert tag() != TAGS["standard"]


def test_the_blind_tag_covers_the_layout_the_pieces_and_the_entries(monkeypatch):
    usual = tag(profile="blind")
    assert usual == tag(profile="blind") != TAGS["standard"]
    changes = [
        lambda patch: patch.setattr(blind_layout, "match_keys", lambda schema: blind_keys.match_keys(schema)[::-1]),
        lambda patch: patch.setitem(blind_layout._TESTS, Kind.SURNAME, (Rule.INITIAL,)),
        lambda patch: patch.setitem(pieces._CUTS, Rule.SOUND, lambda values: values.str.head(4)),
        lambda patch: patch.setattr(entries, "shuffle_bits", lambda filters, draws: None),
    ]
    for change in changes:
        with monkeypatch.context() as patch:
            change(patch)
            assert tag(profile="blind") != usual


MARKS = [Field(name=kind, kind=kind, bits=10) for kind in ("suffix", "birth_order")]
VERSION_2_RULES = "fold_umlauts spell_out_numbers unmask with_last_four clean_suffix clean_birth_order"


@pytest.mark.parametrize("profile", ["blind", "standard"])
def test_version_2_has_a_tag_of_its_own_which_covers_its_tables(profile, monkeypatch):
    usual = tag(profile=profile, encoding_version=2)
    assert usual != tag(profile=profile)
    monkeypatch.setitem(version_2.STAND_IN_NAMES, "mustermann", "max erika")
    assert tag(profile=profile, encoding_version=2) != usual
    assert tag() == TAGS["standard"]


@pytest.mark.parametrize("rule", VERSION_2_RULES.split())
def test_a_probe_shows_each_rule_of_version_2(rule, monkeypatch):
    fields = [field for field in FIELDS if field.kind in (Kind.SURNAME, Kind.IDENTIFIER)] + MARKS
    usual = tag(fields, profile="standard", encoding_version=2)
    monkeypatch.setattr(version_2, rule, lambda text: text)
    assert tag(fields, profile="standard", encoding_version=2) != usual
