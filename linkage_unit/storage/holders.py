"""Whose payload each payload key of a release opens, as updates add, move and remove the owner's records."""

import secrets
from dataclasses import replace

import numpy as np

from linkage_unit.storage import blobs
from linkage_unit.storage.models import Release, Submission
from linkage_unit.storage.store import Store
from pprl.agreement.sealing.further_parts import KEY, derive_keys
from pprl.core.handles import HANDLE, Handles

HOLDER = np.dtype(
    [
        ("record", "<i4"),  # the place of the person's handle in the present submission
        ("origin", HANDLE),  # the handle from which the keys to further parts are derived
        ("key", KEY),  # the key to the first part; for a record that came later it is random
        ("first", "<u2"),  # the number of the first part that this row holds for
        ("end", "<u2"),  # the number of the first part that it no longer holds for
    ]
)
"""The holder of a payload key. A person who has moved to another handle has a row for each handle."""
_NO_END = np.iinfo(np.uint16).max
_NAME_BYTES = 16


def load_holders(store: Store, submission: Submission, study: str) -> np.ndarray:
    """The rows of `HOLDER` for the owner's release to this study."""
    if name := submission.releases[study].holders:
        return blobs.get(store.owners_file(submission, f"{name}.holders")).view(HOLDER)
    keys = blobs.get(store.released(submission, study, "keys")).view(KEY)
    handles = blobs.get(store.submitted(submission, "handles")).view(HANDLE)
    return _new_holders(np.arange(len(handles)), handles, keys, first=0)


def with_holders(store: Store, submission: Submission, release: Release, holders: np.ndarray) -> Release:
    """Store the holders, and return the release that names their file.

    Call this in a transaction, so that no sweep comes between.
    """
    name = secrets.token_hex(_NAME_BYTES)
    blobs.put(store.owners_file(submission, f"{name}.holders"), [holders])
    return replace(release, holders=name)


def for_further_part(holders: np.ndarray, handles: Handles, part: int) -> np.ndarray:
    """The holders once the part with this number is added, whose payload keys are derived from the present handles."""
    is_open = holders["end"] == _NO_END
    has_moved = holders["origin"] != handles[holders["record"]]
    lacks_holder = np.ones(len(handles), np.bool_)
    lacks_holder[holders["record"][is_open & ~has_moved]] = False
    records = np.flatnonzero(lacks_holder)
    extended = np.concatenate([holders, _new_holders(records, handles[records], _random_keys(len(records)), part)])
    extended["end"][np.flatnonzero(is_open & has_moved)] = part
    return extended


def keys_to_part(holders: np.ndarray, seed: bytes, part: int) -> np.ndarray:
    """Each holder's payload key to one part. It is random where the handle was not this person's at that release."""
    keys = derive_keys(seed, Handles(holders["origin"]))
    is_outside = (holders["first"] > part) | (holders["end"] <= part)
    keys[is_outside] = _random_keys(int(is_outside.sum()))
    return keys


def _new_holders(records: np.ndarray, handles: np.ndarray, keys: np.ndarray, first: int) -> np.ndarray:
    holders = np.empty(len(records), HOLDER)
    holders["record"] = records
    holders["origin"] = handles
    holders["key"] = keys
    holders["first"] = first
    holders["end"] = _NO_END
    return holders


def _random_keys(count: int) -> np.ndarray:
    return np.frombuffer(secrets.token_bytes(count * KEY.itemsize), KEY)
