"""The report: one page, with the tables and figures behind it."""

import os
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from anndata import AnnData
from jinja2 import Environment, PackageLoader, StrictUndefined

from sc_mixtest import __version__
from sc_mixtest._adata.store import read_result, stored_results
from sc_mixtest._messages import InputError
from sc_mixtest._report.contents import Contents
from sc_mixtest._report.folder import REPORT, WORKBOOK, Folder
from sc_mixtest._report.spreadsheets import as_csv, as_workbook

_MOST_ROWS = 100


def report(
    adata: AnnData | Sequence[AnnData],
    out: str | os.PathLike[str],
    *,
    keys: Sequence[str] | None = None,
    overwrite: bool = False,
    source: str | None = None,
    notes: Sequence[str] = (),
) -> Path:
    """Write stored results to a folder, as the command does: one page to read, with its tables and figures.

    Nothing is computed again, and matplotlib's backend is left alone. If writing fails or is stopped, the folder stays
    as it was.

    Parameters
    ----------
    adata
        Holds the results. A list of objects gives one report of them all.
    out
        The folder, which is made if need be. Files of your own in it are never touched.
    keys
        The results to report, each by its ``key_added``. By default, all of them.
    overwrite
        Replace a report that is already in the folder.
    source
        What the page calls the data, such as the name of their file.
    notes
        Paragraphs of your own, for the top of the page.

    Returns
    -------
    The path of ``report.html``, which needs no other file. Beside it are each table as a CSV file, ``tables.xlsx``,
    each figure as a PNG and a PDF file, and ``settings.json``.

    Examples
    --------
    >>> import tempfile
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_samples(n_cells=50)
    >>> smt.tl.overlap_test(adata, "condition", replicate_key="sample", reference="control")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     smt.report(adata, folder).name
    'report.html'
    """
    objects: list[AnnData] = list(adata) if isinstance(adata, list | tuple) else [adata]
    chosen = [_chosen_keys(each, [keys] if isinstance(keys, str) else keys) for each in objects]
    folder, contents = Folder(out, overwrite), Contents()
    for each, own in zip(objects, chosen, strict=True):
        recorded = each.uns.get("source")
        contents.add(each, own, source or (recorded if isinstance(recorded, str) else ""))

    files = {f"{name}.csv": as_csv(table) for name, table in (contents.tables | contents.cell_tables).items()}
    for name, figure in contents.figures.items():
        files |= {f"{name}.png": figure.png, f"{name}.pdf": figure.pdf}
    files[WORKBOOK] = as_workbook(contents.tables)
    files[REPORT] = _page(contents, [notes] if isinstance(notes, str) else notes).encode()
    folder.write(files, contents.settings)
    return folder.path / REPORT


def _chosen_keys(adata: AnnData, keys: Sequence[str] | None) -> list[str]:
    results = stored_results(adata) if keys is None else [read_result(adata, key) for key in dict.fromkeys(keys)]
    if not results:
        raise InputError("There is no result to report. Run a tool of smt.tl first.")
    return [result.key for result in results]


def _page(contents: Contents, notes: Sequence[str]) -> str:
    """Return the page, with every label escaped."""
    environment = Environment(
        loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    template = environment.get_template("report.html.j2")
    return template.render(parts=contents.parts, notes=notes, version=__version__, most_rows=_MOST_ROWS)
