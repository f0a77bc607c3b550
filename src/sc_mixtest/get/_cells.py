"""The table with a row for each cell, for FlowJo or Prism."""

import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.labels import in_memory
from sc_mixtest._adata.representation import Representation, is_panel, open_matrix
from sc_mixtest._core.coordinates import as_coordinates


def cell_table(adata: AnnData, basis: str | None = None) -> pd.DataFrame:
    """Return each cell's name, its row of ``obs``, its place on the map ``basis``, and its markers if X is a panel."""
    table = in_memory(adata.obs).copy(deep=False)
    if basis is not None:
        y = as_coordinates(open_matrix(adata, Representation(basis, None)))
        table = table.assign(**{f"{basis}_{number}": axis for number, axis in enumerate(y.T, 1)})
    table.insert(0, "cell_id", table.index, allow_duplicates=True)
    table = table.loc[:, ~table.columns.duplicated(keep="last")].reset_index(drop=True)
    if not is_panel(adata):
        return table
    names = [f"{name} (marker)" if name in table.columns else name for name in adata.var_names]
    markers = as_coordinates(open_matrix(adata, Representation("X", None)))
    return pd.concat([table, pd.DataFrame(markers, columns=names)], axis="columns")
