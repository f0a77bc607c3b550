"""Hand the command's input to the library: a sample sheet to the reader, and a saved object to ``pp.prepare``."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
import pandas as pd
from anndata import AnnData

import sc_mixtest as smt
from sc_mixtest._adata.labels import Key, key_columns, read_column
from sc_mixtest._adata.representation import is_panel
from sc_mixtest._adata.store import read_result
from sc_mixtest._messages import InputError
from sc_mixtest._words import counted, listed
from sc_mixtest.io._filters import rows_where
from sc_mixtest.io._sheet import header_of

Options = dict[str, Any]
Source = Any
"""An AnnData, or a sample sheet as a DataFrame."""

CHOICES = ("cofactor", "channels", "without", "where", "gate")
_KEYS = ("groupby", "replicate_key", "state_key", "block_key", "batch_key", "condition_key", "covariates")
_MOST_CELLS, FEWEST_CELLS, _CELLS_IN_ALL = 5000, 1000, 120_000


def pick(options: Options, *names: str) -> Options:
    """Return those of some options that were given, so that the library's defaults apply to the others."""
    return {name: options[name] for name in names if options.get(name) not in (None, (), [], {})}


def name_columns(options: Options, columns: Iterable[str], *, in_sheet: bool = False) -> None:
    """Turn each column option into a key. A comma joins columns, unless it is part of one's name."""
    known = set(columns)
    for option in pick(options, *_KEYS):
        texts = [header_of(text) if in_sheet else text for text in options[option]]
        names = [name for text in texts for name in ([text] if text in known else map(str.strip, text.split(",")))]
        options[option] = names[0] if len(names) == 1 and option != "covariates" else names


def open_sheet(sheet: Path | pd.DataFrame, options: Options) -> pd.DataFrame:
    """Check a sheet, without reading its files."""
    if pick(options, "basis", "use_rep", "use_reps", "n_pcs", "baseline"):
        raise InputError("--basis, --rep and --pcs name parts of an h5ad, not of a sample sheet. Leave them out.")
    table = smt.io.read_sheet(sheet)
    name_columns(options, table.columns, in_sheet=True)
    return table


def chosen_rows(sheet: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Return the rows of a sheet that ``--where`` keeps."""
    return sheet[rows_where(options["where"], list(sheet.columns), sheet.__getitem__, len(sheet))[0]]


def has_channels(source: Source, options: Options) -> bool:
    """Say whether the values to use are a cytometer's channels, and not an embedding."""
    return isinstance(source, pd.DataFrame) or (is_panel(source) and options["use_rep"] in {None, "X"})


def cells_a_sample(options: Options, n_samples: int) -> int:
    """Return the most cells that a sample gives. The default keeps a map to about a minute."""
    return int(options.get("n_cells") or min(max(_CELLS_IN_ALL // n_samples, FEWEST_CELLS), _MOST_CELLS))


def read_files(sheet: pd.DataFrame, options: Options, n_cells: int) -> AnnData:
    """Read a subsample of each file."""
    if options["cofactor"] is None and not options["transformed"]:
        raise InputError(
            "Give --cofactor to apply arcsinh to raw values, or --transformed if the values are already transformed. "
            "sc-mixtest check suggests which."
        )
    click.echo(f"Reading {counted(len(chosen_rows(sheet, options)), 'file')}")
    chosen: Options = {"cofactor": None} | pick(options, *CHOICES, "compensate", "rng")
    return _announced(smt.io.read_samples(sheet, n_cells=n_cells, **chosen))


def prepare(adata: AnnData, options: Options, sample_key: Key | None, n_cells: int | None) -> AnnData:
    """Load the chosen cells of a saved object, and note the representation that the library chose."""
    if options.get("compensate") is not None:
        raise InputError("--compensate and --no-compensate apply to the FCS files of a sample sheet. Leave them out.")
    chosen = pick(options, *CHOICES, "use_rep", "n_pcs", "rng")
    ready = smt.pp.prepare(adata, sample_key=sample_key, n_cells=n_cells, **chosen)
    options |= {name: ready.uns["prepare"]["params"][name] for name in ("use_rep", "n_pcs")}
    return _announced(ready) if options["use_rep"] == "X" else ready


def samples_of(adata: AnnData, options: Options) -> tuple[Key, int]:
    """Return the key of an object's samples, which are its replicates within groups, and their number."""
    keys = pick(options, "groupby", "replicate_key")
    for argument, key in keys.items():
        for column in key_columns(key):
            read_column(adata, column, argument)
    groups, replicates = key_columns(keys.get("groupby")), key_columns(keys.get("replicate_key"))
    both = list(dict.fromkeys(groups + replicates))
    n_samples = len(adata.obs[both].dropna().drop_duplicates())
    is_nested = replicates and len(adata.obs.dropna(subset=both)[replicates].drop_duplicates()) == n_samples
    return replicates if is_nested else both, max(n_samples, 1)


def tell(adata: AnnData, key: str) -> None:
    """Print a result's verdict, without the warnings that have already been shown."""
    warned = read_result(adata, key).warnings
    click.echo("\n".join(["", *(sentence for sentence in smt.get.verdict(adata, key) if sentence not in warned), ""]))


def _announced(adata: AnnData) -> AnnData:
    click.echo(f"Channels: {listed(adata.var_names, 60)}")
    return adata
