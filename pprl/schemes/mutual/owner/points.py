"""A row on its way round the owners: its points are sorted within their kinds, sealed, and signed.

Every owner sorts them anew, so nobody can follow a point to its tag. The signature names the project, the epoch and the
owners whose turn keys are on the points, so a row is good for one step of one route. The seal is under the owners'
shared secret. It keeps the points from the unit, but no promise rests on it.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from pprl.core.arrays import Bytes, spans
from pprl.core.errors import InputError
from pprl.schemes.interface import Signatory, Signer
from pprl.schemes.mutual.layout import MutualLayout
from pprl.schemes.mutual.wire import DIGEST_BYTES, ROWS_PER_VOUCHER, SIGNED_BYTES, VOUCHER_BYTES
from pprl.schemes.owner.keys import Keys


def curve_key(owner_keys: Keys, epoch: int) -> bytes:
    """The owner's turn key, for X25519. It belongs to one card, project and epoch."""
    return owner_keys.derive(f"mutual curve key, epoch {epoch}")


def sorted_within_kinds(layout: MutualLayout, items: bytes, item_bytes: int) -> Bytes:
    """A matrix of rows, from all their points or tags one after another."""
    rows = np.frombuffer(items, f"S{item_bytes}").reshape(-1, len(layout.keys)).copy()
    for span in layout.kind_spans:
        rows[:, span].sort(axis=1)
    return rows.view(np.uint8)


@dataclass(frozen=True, repr=False)
class Stage:
    """Rows that bear the turn keys of some owners."""

    shared_keys: Keys
    epoch: int
    owners: Sequence[str]
    """The owners, in the order in which they applied their turn keys."""

    def seal(self, points: Bytes, signer: Signer) -> Bytes:
        """The rows of points, sealed and signed. Equal points give equal bytes, so that an upload can resume."""
        cipher, context = self._cipher(), self._context()
        sealed = [cipher.encrypt(row.tobytes(), [context]) for row in points]
        groups = [sealed[span] for span in spans(len(sealed), ROWS_PER_VOUCHER)]
        digests = [b"".join(map(_digest, group)).ljust(SIGNED_BYTES, b"\0") for group in groups]
        signatures = signer.sign_all(context + of_group for of_group in digests)
        vouchers = [of_group + signature for of_group, signature in zip(digests, signatures, strict=True)]
        rows = b"".join(row + voucher for group, voucher in zip(groups, vouchers, strict=True) for row in group)
        return np.frombuffer(rows, np.uint8).reshape(len(points), -1)

    def open(self, rows: Bytes, last_owner: Signatory) -> bytes:
        """The points of all the rows, one after another."""
        cipher, context = self._cipher(), self._context()
        refusal = InputError(
            f"The unit handed over rows that {self.owners[-1]} did not sign for this turn, so it was not taken. "
            "Tell that owner and the unit's operator, since the rows may have been changed on the way."
        )

        @cache
        def signed_digests(voucher: bytes) -> set[bytes]:
            digests, signature = voucher[:SIGNED_BYTES], voucher[SIGNED_BYTES:]
            if not last_owner.has_signed(signature, context + digests):
                raise refusal
            return {digests[span] for span in spans(SIGNED_BYTES, DIGEST_BYTES)}

        points = []
        for row in map(np.ndarray.tobytes, rows):
            sealed, voucher = row[:-VOUCHER_BYTES], row[-VOUCHER_BYTES:]
            if _digest(sealed) not in signed_digests(voucher):
                raise refusal
            try:
                points.append(cipher.decrypt(sealed, [context]))
            except InvalidTag:
                raise refusal from None
        return b"".join(points)

    def _cipher(self) -> AESSIV:
        return AESSIV(b"".join(self.shared_keys.derive(f"mutual seal {half}") for half in (1, 2)))

    def _context(self) -> bytes:
        """What a signature and a seal are bound to: the project's fingerprint (the salt), the epoch and the owners."""
        return json.dumps(["pprl/3 mutual row", self.shared_keys.salt.hex(), self.epoch, list(self.owners)]).encode()


def _digest(sealed: bytes) -> bytes:
    return hashlib.sha256(sealed).digest()[:DIGEST_BYTES]
