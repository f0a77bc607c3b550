"""A cofactor for a study."""

from pathlib import Path

import numpy as np
from anndata import AnnData

from sc_mixtest.io._channels import Names
from sc_mixtest.io._choices import Choices
from sc_mixtest.io._matrix import Matrix
from sc_mixtest.io._samples import open_file
from sc_mixtest.io._sheet import Sheet, file_names, read_sheet
from sc_mixtest.io._spillover import check_compensate

_MOST_FILES = 6


def suggest_cofactor(
    source: Sheet | AnnData, *, channels: Names | None = None, without: Names = (), compensate: bool | None = None
) -> float | None:
    """Suggest a cofactor for the arcsinh transform, from a sample of the values.

    For mass cytometry it is 5. For fluorescence it is how far unstained cells spread below zero in the typical channel
    (the fifth percentile of the negative values), so that they stay one population.

    Parameters
    ----------
    source
        A sample sheet, as a path or a DataFrame, of which up to six files are read; or an AnnData with its channels
        in ``X``.
    channels
        The channels to judge by. By default, the markers.
    without
        Channels to leave out of those.
    compensate
        Whether to apply each FCS file's spillover matrix first. By default it is applied where there is one.

    Returns
    -------
    One round number, or None if the values need no transform: they are transformed already, or they are genes.

    References
    ----------
    Parks, Roederer and Moore (2006), A new "Logicle" display method avoids deceptive effects of logarithmic scaling for
    low signals and compensated data, Cytometry A 69, 541–551.

    Examples
    --------
    >>> import anndata, numpy as np
    >>> import sc_mixtest as smt
    >>> rng = np.random.default_rng(0)
    >>> stained = rng.lognormal(9, 0.5, (2000, 4)) * (rng.random((2000, 4)) < 0.3)
    >>> smt.io.suggest_cofactor(anndata.AnnData(stained + rng.normal(0, 75, (2000, 4))))
    150
    """
    compensate = check_compensate(compensate)
    if isinstance(source, AnnData):
        choices = Choices(None, channels, without, ())
        Matrix(source).choose(choices, np.arange(source.n_obs))
        return choices.suggest()
    table = read_sheet(source)
    names = file_names(table)
    rows = np.linspace(0, len(table) - 1, min(len(table), _MOST_FILES)).astype(int)
    choices = Choices(None, channels, without, (), n_files=len(rows))
    for row in rows:
        open_file(Path(table["file"][row]), names[row], choices, "where possible" if compensate is None else compensate)
    return choices.suggest()
