"""What the command says as it works."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import click

from sc_mixtest import MixtestWarning
from sc_mixtest.cli._rewording import reword


def say(message: str) -> None:
    """Report a step."""
    click.echo(message)


def note(notes: list[str], message: str) -> None:
    """Say something now, and keep it for the report."""
    notes.append(message)
    say(f"Note: {message}")


@contextmanager
def quiet() -> Iterator[None]:
    """Drop the tools' warnings, where the report states each from the tables in its own words."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


@contextmanager
def noting(notes: list[str]) -> Iterator[None]:
    """Turn the package's warnings, raised or logged, into notes."""

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            note(notes, reword(record.getMessage()))

    logger, collector = logging.getLogger("sc_mixtest"), Collector(logging.WARNING)
    logger.addHandler(collector)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield
    finally:
        logger.removeHandler(collector)
    for warning in caught:
        if issubclass(warning.category, MixtestWarning):
            note(notes, reword(str(warning.message)))
