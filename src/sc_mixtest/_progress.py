"""The progress bar that all long work shares."""

import logging
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

logger = logging.getLogger("sc_mixtest")

Advance = Callable[[float], None]

_QUIET_SECONDS = 1.0


def share(advance: Advance, fraction: float) -> Advance:
    """Return the function by which a stage that is some fraction of the work advances the bar."""
    return lambda amount: advance(amount * fraction)


def bar_style(description: str) -> dict[str, Any]:
    """Return tqdm's options for our bars."""
    is_watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in type(sys.stderr).__module__)
    return {
        "desc": description,
        "delay": _QUIET_SECONDS,
        "mininterval": 0.5,
        "leave": False,
        "disable": not (is_watched and logger.isEnabledFor(logging.WARNING)),
        "bar_format": "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}",
    }


@contextmanager
def progress(description: str, total: float) -> Iterator[Advance]:
    """Show a bar once the work has taken a second, and yield a thread-safe function that advances it.

    It shows only in a terminal or a notebook. Raising the level of the ``sc_mixtest`` logger hides it.
    """
    with warnings.catch_warnings():
        # Without ipywidgets tqdm warns, then draws a text bar, which is all that we need.
        warnings.simplefilter("ignore")
        from tqdm.auto import tqdm

    lock = threading.Lock()
    with tqdm(total=total, **bar_style(description)) as bar:

        def advance(amount: float) -> None:
            with lock:
                bar.update(min(amount, total - bar.n))

        yield advance
