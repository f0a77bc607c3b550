"""Stopping when asked to."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def stoppable() -> Iterator[None]:
    """Make a scheduler's SIGTERM or a closed terminal clean up as Ctrl-C does, and repeat a stop that Python drops.

    Python drops an exception that is raised in a finaliser or a C callback, as happens while numba compiles.
    """

    def repeat(dropped: Any) -> None:
        if issubclass(dropped.exc_type, KeyboardInterrupt):
            threading.Timer(0.05, _thread.interrupt_main, [signal.SIGTERM]).start()
        else:
            hook(dropped)

    stops = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
    heeded = [stop for stop in stops if signal.getsignal(stop) != signal.SIG_IGN]  # nohup asks us to go on.
    handlers = {stop: signal.signal(stop, signal.default_int_handler) for stop in heeded}
    hook, sys.unraisablehook = sys.unraisablehook, repeat
    try:
        yield
    finally:
        sys.unraisablehook = hook
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
