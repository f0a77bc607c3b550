"""Covariates, which have one value for each replicate."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.labels import read_column
from sc_mixtest._core.comparison.units import Unit
from sc_mixtest._core.types import Floats
from sc_mixtest._messages import InputError, named


def read_covariates(
    adata: AnnData, keys: Sequence[str], units: Sequence[Unit], replicates: Sequence[str]
) -> tuple[Floats, list[str]]:
    """Return units × the columns to remove, and the covariates that were taken as numbers.

    Text counts as numbers if all of it reads as such, as an age in a sample sheet does.
    """
    columns, numeric = [np.empty((len(units), 0))], []
    for key in keys:
        codes, levels = pd.factorize(read_column(adata, key, "covariates"))
        for unit in units:
            own = codes[unit.rows]
            if own.min() < 0 or own.min() != own.max():
                fault = "a missing" if own.min() < 0 else "more than one"
                raise InputError(
                    f"The replicate {replicates[unit.replicate]!r} has {fault} value of {named('covariates', key)}. "
                    "A covariate needs one value for each replicate."
                )
        values = pd.Series(np.asarray(levels, object)[[codes[unit.rows[0]] for unit in units]])
        numbers = pd.to_numeric(values, errors="coerce").to_numpy(float)
        is_coded = isinstance(levels, pd.CategoricalIndex) and not isinstance(values[0], str)
        is_number = np.isfinite(numbers)
        if not is_number.all() and values[is_number].nunique() > max(values[~is_number].nunique(), 2):
            raise InputError(
                f"{named('covariates', key)} is mostly numbers, but one replicate has {values[~is_number].iloc[0]!r}. "
                "A covariate needs a value for each replicate."
            )
        if is_number.all() and not is_coded:
            columns.append(((numbers - numbers.mean()) / (numbers.std() or 1))[:, None])
            numeric.append(key)
        else:
            columns.append(pd.get_dummies(values).to_numpy(float))
    return np.hstack(columns), numeric
