"""The cofactors of the arcsinh transform."""

from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sc_mixtest._messages import InputError
from sc_mixtest.io._text import listing, tidy

Cofactor = float | Mapping[str, float] | Sequence[float] | None


def check_cofactor(cofactor: Cofactor, asked: list[str]) -> float | dict[str, float] | None:
    """Return one cofactor, or one for each name. A sequence is matched with the channels that were asked for."""

    def positive(value: object) -> float:
        if isinstance(value, bool) or not isinstance(value, Real) or not 1e-9 <= float(value) <= 1e9:
            raise InputError(
                f"`cofactor` must be a positive number up to 1e9, such as 5 for mass cytometry, not {value!r}. "
                "Use `cofactor=None` for values that are already transformed."
            )
        return float(value)

    if cofactor is None:
        return None
    if isinstance(cofactor, Mapping | pd.Series):
        return {tidy(str(name)): positive(value) for name, value in cofactor.items()}
    if isinstance(cofactor, str) or not isinstance(cofactor, Sequence | np.ndarray):
        return positive(cofactor)
    if len(cofactor) != len(asked):
        raise InputError(
            f"`cofactor` has {len(cofactor)} values but `channels` names {len(asked)}. Give one, or one a channel."
        )
    return dict(zip(asked, map(positive, cofactor), strict=True))


def cofactors_by_channel(cofactor: float | dict[str, float] | None, names: list[str]) -> NDArray[np.float64]:
    """Return each channel's cofactor, which is NaN if there is no transform."""
    if not isinstance(cofactor, dict):
        return np.full(len(names), np.nan if cofactor is None else cofactor)
    if missing := [name for name in names if name not in cofactor]:
        raise InputError(f"`cofactor` has no value for {listing(missing)}. Add it, or list the others in `channels`.")
    return np.array([cofactor[name] for name in names])
