"""What an analysis hands to the report."""

import io
from dataclasses import dataclass, field
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd

mpl.use("Agg")

_DPI = 150
_MOST_PIXELS = 4500


@dataclass
class Figure:
    """A figure, rendered."""

    name: str
    caption: str
    png: bytes
    pdf: bytes
    inches: float


@dataclass
class Part:
    """One analysis: its finding in plain words, and everything that supports it."""

    title: str
    source: str
    headline: str = ""
    findings: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    shown: dict[str, pd.DataFrame] = field(default_factory=dict)
    glossary: dict[str, str] = field(default_factory=dict)
    figures: list[Figure] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    def add_figure(self, name: str, axes: Any, caption: str) -> None:
        """Render the figure that holds some Axes, and close it."""
        import matplotlib.pyplot as plt

        figure = np.ravel(axes)[0].figure
        png, pdf = io.BytesIO(), io.BytesIO()
        dpi = min(_DPI, _MOST_PIXELS / max(figure.get_size_inches()))
        figure.set_dpi(dpi)
        figure.get_layout_engine().execute(figure)
        figure.set_layout_engine(None)  # With any engine, even "none", each save would draw the figure twice.
        figure.savefig(png, format="png", dpi=dpi)
        with mpl.rc_context({"pdf.fonttype": 42}):  # Text that a drawing program can edit.
            figure.savefig(pdf, format="pdf", dpi=2 * dpi, metadata={"CreationDate": None})
        self.figures.append(Figure(name, caption, png.getvalue(), pdf.getvalue(), figure.get_figwidth()))
        plt.close(figure)
