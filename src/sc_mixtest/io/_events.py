"""The contents of one file, whatever its format."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sc_mixtest._messages import InputError, named

MAX_CHANNELS = 2_000
COMPENSATED = re.compile(r"^(FJ)?Comp-", re.IGNORECASE)
"""How FlowJo marks the detectors that it has compensated."""

Values = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Channel:
    """One column of a file. A column with a single name has it as its `detector`.

    `kind` and `feature` are the FCS keywords ``$PnTYPE`` and ``$PnFEATURE``, in lower case.
    """

    detector: str
    marker: str = ""
    numeric: bool = True
    kind: str = ""
    feature: str = ""

    @property
    def name(self) -> str:
        """The marker, if there is one."""
        return self.marker or self.detector

    @property
    def bare_detector(self) -> str:
        """The detector, as it was called before compensation."""
        return COMPENSATED.sub("", self.detector)

    @property
    def has_marker(self) -> bool:
        """Whether it has a second name, which does not just repeat the first."""
        return self.marker not in {"", self.detector, self.bare_detector}


@dataclass(frozen=True)
class Events:
    """One file's events by channels, with NaN for cells that hold no number.

    `describe` takes an event and a column, and returns that cell's place in the file and its contents, for a message.
    `spillover` is the text of the FCS keyword, and `compensated` says that the cytometer has compensated the values.
    `data_set` says which copy was read, if the file holds two.
    """

    file: str
    channels: list[Channel]
    values: Values
    describe: Callable[[int, int], tuple[str, str]]
    spillover: str = ""
    compensated: bool = False
    data_set: str = ""

    def require_numbers(self, columns: Sequence[int]) -> None:
        """Refuse a gap in the columns, even among events that a subsample would pass over."""
        finite = np.isfinite(self.values)
        if finite.all() or (finite := finite[:, columns]).all():
            return
        event, position = map(int, np.argwhere(~finite)[0])
        place, contents = self.describe(event, columns[position])
        raise InputError(
            f"{self.file}, {place}: {self.channels[columns[position]].name!r} is "
            f"{f'{contents!r}, not a usable number' if contents else 'empty'}. "
            f"Correct it, or leave the channel out with {named('without')}."
        )


def check_width(n_channels: int, file: str) -> None:
    """Refuse a table too wide to be cytometry."""
    if n_channels > MAX_CHANNELS:
        raise InputError(
            f"{file} has {n_channels:,} channels, over the limit of {MAX_CHANNELS:,}. "
            "Export one row an event and one column a channel."
        )
