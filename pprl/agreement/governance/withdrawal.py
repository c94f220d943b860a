"""An owner's withdrawal from a project. It is a signature, so any party can check it and pass it on."""

from pprl.agreement.identity import Identity, framed
from pprl.agreement.manifest import Manifest
from pprl.core.errors import InputError
from pprl.core.options import Role


def sign_withdrawal(owner: Identity, fingerprint: bytes) -> bytes:
    """The owner's signed withdrawal, which holds for good. An owner who comes back is added under another name."""
    return owner.sign(_message(fingerprint, owner.name))


def check_withdrawal(owner: str, signature: bytes, manifest: Manifest, fingerprint: bytes) -> None:
    card = manifest.card(owner, Role.OWNER)
    if not card or not card.has_signed(signature, _message(fingerprint, owner)):
        raise InputError(f"That withdrawal is not signed by an owner {owner[:80]!r} of this project.")


def _message(fingerprint: bytes, owner: str) -> bytes:
    return framed(b"pprl/2 withdrawal", fingerprint, owner.encode())
