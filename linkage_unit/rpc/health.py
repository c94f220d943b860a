"""Whether a unit serves, for a check on its own machine. The check needs no private key or certificate."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from linkage_unit.storage.store import ADDRESS_FILE, Store
from pprl.core.errors import UnreachableError
from pprl.core.files import write_file

_PATIENCE_SECONDS = 5
_EVERY_INTERFACE = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}  # noqa: S104 (nothing is bound here)


@contextmanager
def announced(folder: Path, host: str, port: int) -> Iterator[None]:
    """Keep the address at which the unit serves in its folder, while the block runs."""
    write_file(folder / ADDRESS_FILE, f"{_EVERY_INTERFACE.get(host, host)}:{port}", private=True)
    try:
        yield
    finally:
        (folder / ADDRESS_FILE).unlink(missing_ok=True)


def check_health(folder: Path) -> str:
    """Return the address at which the unit has answered a TLS handshake, once its tables were read too."""
    Store(folder, migrated=True).projects()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname = False
    tls.verify_mode = ssl.CERT_NONE  # nothing is sent, and the authority's certificate is under the passphrase
    tls.set_alpn_protocols(["h2"])
    try:
        address = (folder / ADDRESS_FILE).read_text()
        host, _, port = address.rpartition(":")
        with (
            socket.create_connection((host.strip("[]"), int(port)), _PATIENCE_SECONDS) as plain,
            tls.wrap_socket(plain),
        ):
            return address
    except OSError:
        raise UnreachableError(f"No process serves {folder.resolve()}, or it does not answer.") from None
