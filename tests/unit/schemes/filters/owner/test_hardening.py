"""Each hardening step, and the settings that are refused."""

import math

import numpy as np
import pytest

from pprl.core.arrays import pack, unpack
from pprl.core.errors import InputError
from pprl.schema.schema import Schema
from pprl.schemes.filters.owner.hardening import Mixing, flipped
from pprl.schemes.filters.rules import epsilon
from pprl.schemes.owner.keys import Keys
from pprl.schemes.profiles import settle_profile
from tests.support.parties import SCHEMA

KEYS = Keys.throwaway(1)


def settled(values):
    return settle_profile(Schema.checked(values, "It"), None)


def hardened(bits=1024, **steps):
    return Schema.checked({**dict(SCHEMA), "filter_bits": bits, "hardening": steps}, "It")


def mixed(bits, **steps):
    schema = hardened(bits.shape[1], **steps)
    return unpack(Mixing.of(schema, KEYS)(pack(bits)), schema.length)


def test_each_mixing_step_equals_its_definition():
    bits = np.random.default_rng(1).integers(2, size=(50, 1000), dtype=np.uint8)
    assert np.array_equal(mixed(bits, fold=1), bits[:, :500] ^ bits[:, 500:])
    assert np.array_equal(mixed(bits, rule_90=True), np.roll(bits, 1, 1) ^ np.roll(bits, -1, 1))
    balanced = mixed(bits, balance=True)
    assert (balanced.sum(axis=1) == 1000).all()
    assert (balanced[0] ^ balanced[1]).sum() == 2 * (bits[0] ^ bits[1]).sum()
    assert np.median(mixed(np.eye(1000, dtype=np.uint8), diffusion=7).sum(axis=0)) == 7
    assert np.array_equal(mixed(bits[:1] ^ bits[1:2], diffusion=7)[0], np.bitwise_xor(*mixed(bits[:2], diffusion=7)))
    assert not mixed(0 * bits, balance=True, diffusion=3).any()


def test_noise_has_its_rate_stays_with_a_record_and_states_its_epsilon():
    schema, filters = hardened(flip=0.1), np.random.default_rng(1).integers(2**64, size=(200, 16), dtype=np.uint64)
    ids = np.arange(400, dtype=np.uint64).reshape(-1, 2)

    def noise(filters, ids=ids, keys=KEYS):
        return unpack(flipped(filters.copy(), ids, schema, keys) ^ filters, 1024)

    assert noise(filters).mean() == pytest.approx(0.1, abs=0.003)
    assert np.array_equal(noise(filters), noise(filters))
    for other in (
        noise(filters ^ np.uint64(1)),
        noise(filters, ids + np.uint64(1)),
        noise(filters, keys=Keys.throwaway(2)),
    ):
        assert (other & noise(filters)).mean() == pytest.approx(0.01, abs=0.002)
    assert not noise(0 * filters).any()
    assert epsilon(schema) == pytest.approx(1024 * math.log(9))


def test_hardening_that_cannot_work_is_refused():
    for change, cause in [
        ({"profile": "fields"}, "takes no hardening"),
        ({"hardening": {"salt": "x"}}, "not the name of a field"),
    ]:
        with pytest.raises(InputError, match=cause):
            settled(dict(hardened(fold=1)) | change)
    assert settled(dict(SCHEMA) | {"profile": "Hardened"}).to_toml().count("diffusion = 26") == 1
    assert settled({"profile": "hardened", "fields": SCHEMA.fields[:3]}).steps.diffusion == 26 * 695 // 500
