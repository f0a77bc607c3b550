"""The colours of categories."""

from collections.abc import Iterable

import matplotlib as mpl
import numpy as np
from anndata import AnnData
from matplotlib.colors import hsv_to_rgb, to_hex

from sc_mixtest._adata.labels import Key, as_categorical, key_name, read_column


def category_colors(adata: AnnData, key: Key | None, names: Iterable[str]) -> dict[str, str]:
    """Return the object's colours for some labels, or else colours of our own. Labels are matched by name."""
    names = list(names)
    key = key and key_name(key)
    levels: list[str] = []
    if key in adata.obs.columns:
        levels = [str(level) for level in as_categorical(read_column(adata, str(key), "key")).categories]
    stored = [str(color) for color in np.asarray(adata.uns.get(f"{key}_colors", []))]
    every = list(dict.fromkeys([*levels, *names]))
    colors = dict(zip(every, _palette(len(every)), strict=True))
    if len(stored) >= len(levels):
        colors |= dict(zip(levels, stored, strict=False))
    return {name: colors[name] for name in names}


def _palette(size: int) -> list[str]:
    if size <= 20:
        paired = mpl.colormaps["tab20"]
        return [to_hex(paired(2 * at % 20 + at // 10)) for at in range(size)]
    at = np.arange(size)
    shades = np.column_stack([at * 0.618034 % 1, 0.75 - 0.2 * (at % 3), 0.9 - 0.22 * (at // 3 % 2)])
    return [to_hex(color) for color in hsv_to_rgb(shades)]
