"""The library's messages, in the terms of the command's own options."""

import re

import click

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
    "min_cells": "--min-cells",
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
