"""What the command says, in the terms of its own options."""

import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click

from sc_mixtest import MixtestWarning

_FLAGS = {
    "compensate=True": "--compensate",
    "compensate=False": "--no-compensate",
    "cofactor=None": "--transformed",
    "`cofactor`": "--cofactor",
    "`channels`": "--channels",
    "`n_cells`": "--cells",
    "a=, b=": "--umap-ab",
    "groupby": "--group",
    "replicate_key": "--replicate",
    "state_key": "--state",
    "block_key": "--block",
    "batch_key": "--batch",
    "use_reps": "--rep",
    "use_rep": "--rep",
    "n_pcs": "--pcs",
    "n_neighbors": "--neighbors",
    "n_permutations": "--permutations",
    "reference=": "--reference",
    "perplexity=": "--perplexity",
    "basis=": "--basis",
}
_PHRASES = {
    "adata.obs.": "the table of cells.",
    "adata.obsm": "obsm",
    "adata has": "The file has",
    "the object lacks": "the file lacks",
    "Run sc.pp.pca first": "Add a PCA",
    ", or leave them out with mask_obs": "",
    "keep one with mask_obs": "keep one",
    " Score the whole map, and pass mask_obs to the test instead.": "",
    "or use smt.tl.embed": "or leave out --basis",
}


def reword(message: str) -> str:
    """Replace the library's arguments with the command's options, outside the user's quoted names."""

    def flag(match: re.Match[str]) -> str:
        has_value = match[0].endswith("=") and match.string[match.end() : match.end() + 1] not in " ,."
        return _FLAGS[match[1]] + " " * has_value if match[1] else match[0]

    names = "|".join(map(re.escape, _FLAGS))
    message = re.sub(rf"(?<!\w)'[^']*'|(?<![\w-])`?({names})`?=?", flag, message)
    message = re.sub(r" If its values are labels, convert it: .*", " Name a column of labels.", message)
    for phrase, replacement in _PHRASES.items():
        message = message.replace(phrase, replacement)
    return " ".join(message.split())


def one_line(error: BaseException) -> str:
    """Return an error's message."""
    if isinstance(error, click.ClickException):
        return " ".join(error.format_message().split())
    if isinstance(error, MemoryError):
        return "The computer ran out of memory. Use fewer cells, or a larger computer."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return reword(str(error.args[0] if isinstance(error, KeyError) and error.args else error))


def say(message: str) -> None:
    """Report a step."""
    click.echo(message)


def counted(number: int, noun: str) -> str:
    """Return "1 cell" or "2,000 cells"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(label: object) -> str:
    """Set a label apart from the words around it."""
    return f"“{label}”"


def listed(names: Iterable[object], most: int = 6) -> str:
    """Join names as a sentence does, counting those beyond ``most``."""
    texts = [str(name) for name in names]
    if len(texts) > most:
        texts = [*texts[:most], f"{len(texts) - most:,} more"]
    return f"{', '.join(texts[:-1])} and {texts[-1]}" if len(texts) > 1 else "".join(texts)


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
