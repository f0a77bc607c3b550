"""Errors and warnings. Each names the argument, the value and the remedy, in the words of whoever is calling."""

import difflib
import functools
import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import FrameType
from typing import ParamSpec, TypeVar

from sc_mixtest import MixtestError, MixtestWarning

P = ParamSpec("P")
T = TypeVar("T")

_PACKAGE = str(Path(__file__).parent)
_options: ContextVar[Mapping[str, str] | None] = ContextVar("options", default=None)
_warnings: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


class InputError(MixtestError, ValueError):
    """An argument, an object or a file cannot be used."""


class UnknownKeyError(MixtestError, KeyError):
    """A name is not in the object."""

    __str__ = Exception.__str__  # KeyError would put the message in quotes.


class WrongTypeError(MixtestError, TypeError):
    """An argument is the wrong kind of object."""


class MissingFileError(MixtestError, FileNotFoundError):
    """A file is not where it was said to be."""


def named(argument: str, value: object = ...) -> str:
    """Spell an argument, with its value if one is given: ``n_pcs=5`` in Python, and ``--pcs 5`` in the command."""
    options, has_value = _options.get() or {}, value is not ...
    assignment = f"{argument}={value!r}" if has_value else argument
    if has_value and assignment not in options and argument in options:
        return " ".join(f"{options[argument]} {each!r}" for each in (value if isinstance(value, list) else [value]))
    return options.get(assignment, assignment)


def in_python(advice: str, otherwise: str = "") -> str:
    """Return advice that only a Python caller could follow, if the caller is one."""
    return advice if _options.get() is None else otherwise


@contextmanager
def spelled_as(options: Mapping[str, str]) -> Iterator[None]:
    """Make messages speak of a command's options. A key is an argument, or one with its value, as ``paired=False``."""
    token = _options.set(options)
    try:
        yield
    finally:
        _options.reset(token)


def suggest(name: object, known: Iterable[object]) -> str:
    """Return a sentence that lists near matches, or else what there is."""
    names = [str(key) for key in known]
    close = difflib.get_close_matches(str(name).lower(), [key.lower() for key in names], n=3)
    if close:
        return f"Did you mean {' or '.join(repr(key) for key in names if key.lower() in close)}?"
    if not names:
        return "There are none."
    return f"Choose from {', '.join(map(repr, names[:12]))}{', …' if len(names) > 12 else '.'}"


def warn(message: str) -> None:
    """Warn, pointing at the user's line."""
    if (kept := _warnings.get()) is not None:
        kept.append(message)
    frame: FrameType | None = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, MixtestWarning, stacklevel=level)


def keeps_warnings(function: Callable[P, T]) -> Callable[P, T]:
    """Let a function store its warnings with its result, so that a report made later still shows them."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        token = _warnings.set([])
        try:
            return function(*args, **kwargs)
        finally:
            _warnings.reset(token)

    return call


def kept_warnings() -> list[str]:
    """Return the warnings so far of the function that `keeps_warnings` wraps."""
    return list(dict.fromkeys(_warnings.get() or ()))
