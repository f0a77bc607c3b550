"""Checks on arguments. An error names the argument, the value and the remedy."""

import math
import numbers
import os
from collections.abc import Collection
from typing import TypeVar

import numpy as np

from sc_mixtest._messages import InputError, named

T = TypeVar("T")
Seed = int | np.random.Generator | np.random.SeedSequence | None


def required_key(argument: str, key: T | None) -> T:
    """Refuse None for a column that a tool cannot do without."""
    if key is None:
        raise InputError(f"{argument}=None, but this tool needs that column of adata.obs. Name it.")
    return key


def one_of(argument: str, value: object, choices: Collection[str]) -> str:
    """Return a value that is among the choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{named(argument, value)} is not known. Choose from {', '.join(map(repr, choices))}.")
    return value


def whole_number(argument: str, value: object, least: int, most: float = math.inf) -> int:
    """Return an integer that is within bounds."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{named(argument, value)} must be a whole number {bounds}.")
    return int(value)


def number_above(argument: str, value: object, bound: float) -> float:
    """Return a finite number that is above a bound."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not bound < float(value) < math.inf:
        raise InputError(f"{named(argument, value)} must be a number above {bound}.")
    return float(value)


def seed_from(rng: Seed) -> int:
    """Return the integer that, passed as ``rng``, repeats the run."""
    if isinstance(rng, int | np.integer) and 0 <= rng < 2**32:
        return int(rng)
    try:
        return int(np.random.default_rng(rng).integers(2**32))
    except (TypeError, ValueError) as error:
        raise InputError(f"{named('rng', rng)} must be a non-negative integer, a numpy Generator or None.") from error


def thread_count(n_jobs: int | None) -> int:
    """Return the threads to use: None and −1 mean the cores that this process may use."""
    if n_jobs is None or n_jobs == -1:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return whole_number("n_jobs", n_jobs, 1, 4096)
