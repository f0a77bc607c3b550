"""Figures as the bytes of their files."""

import io
from dataclasses import dataclass

import matplotlib as mpl
import numpy as np
from anndata import AnnData

from sc_mixtest import pl
from sc_mixtest.get._kinds.kind import Figure
from sc_mixtest.pl._style import off_screen

_DPI = 150
_MOST_PIXELS = 4500


@dataclass(frozen=True)
class Drawing:
    """A figure, rendered."""

    caption: str
    png: bytes
    pdf: bytes
    inches: float


def draw(adata: AnnData, wanted: Figure) -> Drawing:
    """Draw a figure, without pyplot and so without its backend."""
    with off_screen():
        figure = np.ravel(getattr(pl, wanted.plot)(adata, **wanted.options))[0].get_figure(root=True)
    png, pdf = io.BytesIO(), io.BytesIO()
    dpi = min(_DPI, _MOST_PIXELS / max(figure.get_size_inches()))
    figure.set_dpi(dpi)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)  # With any engine, even "none", each save would draw the figure twice.
    figure.savefig(png, format="png", dpi=dpi)
    with mpl.rc_context({"pdf.fonttype": 42}):  # Text that a drawing program can edit.
        figure.savefig(pdf, format="pdf", dpi=2 * dpi, metadata={"CreationDate": None})
    return Drawing(wanted.caption, png.getvalue(), pdf.getvalue(), figure.get_figwidth())
