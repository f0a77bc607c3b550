"""``sc-mixtest check``: a first look, and the command to run next."""

import os
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

import pandas as pd
from anndata import AnnData
from click import echo

import sc_mixtest as smt
from sc_mixtest._messages import InputError, named
from sc_mixtest._report.spreadsheets import as_csv
from sc_mixtest._words import listed
from sc_mixtest.cli import _cells as cells
from sc_mixtest.cli._cells import Options, Source, pick
from sc_mixtest.get._inputs import describe_inputs
from sc_mixtest.io._spillover import CompensationNeededError

_CELLS = 2000
_PASSED_ON = (
    "groupby",
    "replicate_key",
    "block_key",
    "cofactor",
    "channels",
    "without",
    "where",
    "gate",
    "use_rep",
    "n_pcs",
)


def check(source: Source, options: Options) -> list[AnnData]:
    """Suggest a cofactor, and look at the channels and the tubes with it."""
    given, advice, n_cells = dict(options), [], options["n_cells"] or _CELLS
    if not (pick(options, "cofactor", "n_pcs") or options["transformed"]) and cells.has_channels(source, options):
        cofactor = smt.io.suggest_cofactor(source, **pick(options, "channels", "without", "compensate"))
        given["cofactor"] = options["cofactor"] = cofactor
        options["transformed"] = cofactor is None
        advice.append(
            f"The suggested cofactor is {cofactor:g}, and the channels are drawn with it. Unstained cells should form "
            "one peak near zero: if that peak is split in two, raise the cofactor."
            if cofactor
            else "The values look already transformed, so they need no cofactor."
        )
    if isinstance(source, AnnData):
        sample_key = "sample" if "sample" in source.obs else cells.samples_of(source, options)[0]
        if not sample_key:
            raise InputError(
                f"Name the column of samples with {named('replicate_key')}. The columns are {listed(source.obs, 20)}."
            )
        adata = cells.prepare(source, options, sample_key, n_cells)
    else:
        sample_key = "sample"
        try:
            adata = cells.read_files(source, options, n_cells)
        except CompensationNeededError:
            options["compensate"] = True
            adata = cells.read_files(source, options, n_cells)
            advice.append("The files' spillover matrices were applied. If that was already done, give --no-compensate.")
    design = pick(options, "groupby", "replicate_key", "block_key", "use_rep", "n_pcs", "rng", "n_jobs")
    smt.tl.check_samples(adata, sample_key, **design)
    for sentence in describe_inputs(adata).left_out:
        if sentence.startswith(("Channels", "The gate")):
            echo(sentence.replace("Channels", "Left out", 1))
    cells.tell(adata, "samples")

    path = options["source"]
    if isinstance(source, pd.DataFrame) and path.is_dir():
        path = options["out"] / "samples.csv"
        options["afterwards"] = lambda: _save_draft(source, path)
        advice.append(
            f"Fill in the column 'group' of {path}. Each sample counts as one replicate; if some share an animal or a "
            "donor, give --replicate a column that names those."
        )
    for name, usual, what in ("groupby", "group", "groups"), ("replicate_key", "sample", "animals or donors"):
        if not given.get(name):
            given[name] = (
                usual
                if usual in adata.obs or (isinstance(source, pd.DataFrame) and options["source"].is_dir())
                else "COLUMN"
            )
            advice += [f"After {named(name)}, put the column of {what}."] * (given[name] != usual)
    advice.append(f"Then run:\n{_next_command(path, given, options)}")
    options["notes"] = advice
    echo("\n".join(advice))
    return [adata]


def _save_draft(sheet: pd.DataFrame, path: Path) -> None:
    """Write the sheet once. It is the user's to edit, so not even --overwrite replaces it."""
    if path.exists():
        echo(f"Note: {path} was already there, and is left as it is.")
        return
    files = list(sheet["file"])
    with suppress(ValueError):  # No path leads from one Windows drive to another.
        files = [Path(os.path.relpath(os.path.realpath(file), path.parent.resolve())).as_posix() for file in files]
    path.write_bytes(as_csv(sheet.assign(file=[file if "/" in file else f"./{file}" for file in files])))


def _next_command(path: Path, given: Options, settled: Options) -> str:
    words = ["sc-mixtest", "compare", str(path)]
    for name, value in pick(given, *_PASSED_ON).items():
        if isinstance(value, dict):
            value = [
                f"{key}={','.join(own) if name == 'where' else own}".removeprefix("*=") for key, own in value.items()
            ]
        for each in value if isinstance(value, list | tuple) else [value]:
            words += [named(name), f"{each:g}" if isinstance(each, float) else str(each)]
    words += ["--transformed"] * settled["transformed"]
    words += [named("compensate", settled["compensate"])] * (settled["compensate"] is not None)
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)([*words, "--out", "results"])
