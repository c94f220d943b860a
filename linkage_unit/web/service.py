"""The unit's server, which the pages run themselves unless another process does."""

import threading
from contextlib import ExitStack
from dataclasses import dataclass
from ipaddress import ip_address

from linkage_unit.rpc.server import is_served, serving
from linkage_unit.storage.store import Store
from pprl.core.errors import InputError


@dataclass(frozen=True)
class ServiceState:
    wanted: str
    """The address on which the pages were last asked to serve."""
    address: str | None
    """The address on which the pages serve, if they do."""
    is_elsewhere: bool
    problem: str
    """Why the pages could not begin to serve."""
    ports: frozenset[str]
    """Every port on which the pages have served."""

    def has_left(self, address: str) -> bool:
        """Whether a call to this address misses the unit. A port of another host may be forwarded to the right one."""
        if self.address is None or _port(address) == _port(self.address):
            return False
        return is_local(address) or _port(address) in self.ports


class Service:
    def __init__(self, listen: str) -> None:
        self._wanted = listen
        self._address: str | None = None
        self._problem = ""
        self._ports: frozenset[str] = frozenset()
        self._server = ExitStack()
        self._probing = threading.Lock()  # a probe holds the unit's lock, and a second would take it for a server

    def state(self, store: Store | None) -> ServiceState:
        with self._probing:
            is_elsewhere = store is not None and self._address is None and is_served(store)
        return ServiceState(self._wanted, self._address, is_elsewhere, self._problem, self._ports)

    def start(self, store: Store, listen: str | None = None) -> None:
        """Start to serve. If that fails, `state` says why."""
        self._wanted = listen or self._wanted
        try:
            self._serve_on(store, self._wanted)
        except InputError as error:
            self._problem = str(error)

    def move(self, store: Store, listen: str) -> None:
        """Serve on this address. If that is refused, go on serving on the earlier one."""
        earlier = self._address
        self.stop()
        try:
            self._serve_on(store, listen)
        except InputError:
            if earlier:
                self.start(store, earlier)
            raise

    def stop(self) -> None:
        self._server.close()
        self._address = None

    def _serve_on(self, store: Store, listen: str) -> None:
        with self._probing:
            self._address = self._server.enter_context(serving(store, listen))
            self._ports |= {_port(self._address)}
        self._wanted = listen
        self._problem = ""


def _port(address: str) -> str:
    return address.rpartition(":")[2]


def is_local(address: str) -> bool:
    """Whether a caller who is given this HOST:PORT would call its own machine."""
    host = address.rpartition(":")[0].strip("[]")
    try:
        number = ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return number.is_loopback or number.is_unspecified
