"""Rewrite clkhash's schemas of versions 1 and 2 as version 3, which gives the same filters."""

from typing import Any

_Settings = dict[str, Any]
_STRATEGY_NAMES = {"k": "bitsPerToken", "numBits": "bitsPerFeature"}


def as_version_3(schema: _Settings) -> _Settings:
    """The schema as version 3. It raises ValueError if an older schema lacks what its version requires."""
    try:
        if schema.get("version") == 1:
            schema = _from_version_1(schema)
        if schema.get("version") == 2:
            schema = _from_version_2(schema)
    except KeyError as missing:
        raise ValueError(f"in a schema of this version, the setting {missing} is required") from None
    except (TypeError, AttributeError, ValueError, OverflowError):
        raise ValueError("a setting has the wrong type for a schema of this version") from None
    return schema


def _from_version_1(schema: _Settings) -> _Settings:
    """Convert from version 1, which has one hash and one `k` for all features, and a weight for each."""
    bits_per_token = float(schema["clkConfig"]["k"])
    method = schema["clkConfig"]["hash"]
    features = []
    for feature in schema["features"]:
        if feature.get("ignored") or feature["hashing"].get("weight") == 0:
            features.append({"identifier": feature["identifier"], "ignored": True})
            continue
        hashing = dict(feature["hashing"])
        strategy = {"k": round(hashing.pop("weight", 1) * bits_per_token)}
        features.append(feature | {"hashing": hashing | {"hash": method, "strategy": strategy}})
    return schema | {"version": 2, "features": features}


def _from_version_2(schema: _Settings) -> _Settings:
    """Convert from version 2. A `k` or `hash` that was left over from version 1 has no effect in clkhash."""
    config = {name: value for name, value in schema["clkConfig"].items() if name not in ("k", "hash")}
    features = [_feature_from_version_2(feature) for feature in schema["features"]]
    return schema | {"version": 3, "clkConfig": config, "features": features}


def _feature_from_version_2(feature: _Settings) -> _Settings:
    """Convert a feature from version 2, which compares only by n-grams."""
    if feature.get("ignored"):
        return {"identifier": feature["identifier"], "ignored": True}
    hashing = dict(feature["hashing"])
    hashing["comparison"] = {"type": "ngram", "n": hashing.pop("ngram"), "positional": hashing.pop("positional", False)}
    hashing["strategy"] = {_STRATEGY_NAMES.get(name, name): bits for name, bits in hashing["strategy"].items()}
    return feature | {"hashing": hashing}
