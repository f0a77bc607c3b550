"""Checks on arguments. An error names the argument, the value and the remedy."""

import difflib
import inspect
import math
import numbers
import os
import warnings
from collections.abc import Collection, Iterable
from pathlib import Path
from types import FrameType

import numpy as np

from sc_mixtest import MixtestWarning

Seed = int | np.random.Generator | np.random.SeedSequence | None

_PACKAGE = str(Path(__file__).parent)


def warn(message: str) -> None:
    """Warn, pointing at the user's line."""
    frame: FrameType | None = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, MixtestWarning, stacklevel=level)


def suggest(name: object, known: Iterable[object]) -> str:
    """Return a sentence that lists near matches, or else what there is."""
    names = [str(key) for key in known]
    close = difflib.get_close_matches(str(name).lower(), [key.lower() for key in names], n=3)
    if close:
        return f"Did you mean {' or '.join(repr(key) for key in names if key.lower() in close)}?"
    if not names:
        return "There are none."
    return f"Choose from {', '.join(map(repr, names[:12]))}{', …' if len(names) > 12 else '.'}"


def required_key(argument: str, key: str | None) -> str:
    """Refuse None for a column that a tool cannot do without."""
    if key is None:
        raise ValueError(f"{argument}=None, but this tool needs that column of adata.obs. Name it.")
    return key


def one_of(argument: str, value: object, choices: Collection[str]) -> str:
    """Return a value that is among the choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{argument}={value!r} is not known. Choose from {', '.join(map(repr, choices))}.")
    return value


def whole_number(argument: str, value: object, least: int, most: float = math.inf) -> int:
    """Return an integer that is within bounds."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise ValueError(f"{argument}={value!r} must be a whole number {bounds}.")
    return int(value)


def number_above(argument: str, value: object, bound: float) -> float:
    """Return a finite number that is above a bound."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not bound < float(value) < math.inf:
        raise ValueError(f"{argument}={value!r} must be a number above {bound}.")
    return float(value)


def seed_from(rng: Seed) -> int:
    """Return the integer that, passed as ``rng``, repeats the run."""
    if isinstance(rng, int | np.integer) and 0 <= rng < 2**32:
        return int(rng)
    try:
        return int(np.random.default_rng(rng).integers(2**32))
    except (TypeError, ValueError) as error:
        raise ValueError(f"rng={rng!r} must be a non-negative integer, a numpy Generator or None.") from error


def thread_count(n_jobs: int | None) -> int:
    """Return the threads to use: None and −1 mean the cores that this process may use."""
    if n_jobs is None or n_jobs == -1:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return whole_number("n_jobs", n_jobs, 1, 4096)
