"""Obey SIGTERM, even in the middle of compiled code."""

import atexit
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_EXIT_TERMINATED = 128 + signal.SIGTERM  # what a shell reports for a process that the signal ended
_GRACE_SECONDS = 5
"""How long a command may take to clear up. The next command removes what it leaves."""


@contextmanager
def obeying_sigterm() -> Iterator[None]:
    """End the process on SIGTERM.

    Python runs a handler only between the main thread's instructions, so another thread stands by.
    A command that needs longer to stop sets a handler of its own.
    """
    signal.signal(signal.SIGTERM, _exit)
    # A terminal that is closed must not leave uploads behind. Under nohup the signal is ignored, and stays so.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
        signal.signal(signal.SIGHUP, _exit)
    earlier = signal.set_wakeup_fd(_standing_by().fileno())
    try:
        yield
    finally:
        signal.set_wakeup_fd(earlier)


def _exit(*_: object) -> None:
    """Exit by an exception, which lets `with` blocks remove their files and stop their processes."""
    sys.exit(_EXIT_TERMINATED)


@cache
def _standing_by() -> socket.socket:
    """The socket to which Python writes each signal's number at once."""
    heard, told = socket.socketpair()
    told.setblocking(False)

    def stand_by() -> None:
        with heard:
            while number := heard.recv(1):
                if number[0] == signal.SIGTERM and signal.getsignal(signal.SIGTERM) is _exit:
                    time.sleep(_GRACE_SECONDS)
                    os._exit(_EXIT_TERMINATED)

    threading.Thread(target=stand_by, daemon=True).start()
    atexit.register(told.close)
    return told
