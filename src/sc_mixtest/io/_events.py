"""The contents of one file, whatever its format."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sc_mixtest._messages import InputError

MAX_CHANNELS = 2_000

Values = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Channel:
    """One column of a file. A column with a single name has it as its `detector`."""

    detector: str
    marker: str = ""
    numeric: bool = True

    @property
    def name(self) -> str:
        """The marker, if there is one."""
        return self.marker or self.detector


@dataclass(frozen=True)
class Events:
    """One file's events by channels, with NaN for cells that hold no number.

    `describe` takes an event and a column, and returns that cell's place in the file and its contents, for a message.
    `spillover` is the text of the FCS keyword.
    """

    file: str
    channels: list[Channel]
    values: Values
    describe: Callable[[int, int], tuple[str, str]]
    spillover: str = ""

    def require_numbers(self, columns: list[int]) -> None:
        """Refuse a gap in the columns, even among events that a subsample would pass over."""
        finite = np.isfinite(self.values)
        if finite.all() or (finite := finite[:, columns]).all():
            return
        event, position = map(int, np.argwhere(~finite)[0])
        place, contents = self.describe(event, columns[position])
        raise InputError(
            f"{self.file}, {place}: {self.channels[columns[position]].name!r} is "
            f"{f'{contents!r}, not a usable number' if contents else 'empty'}. "
            "Correct the file, or leave the channel out of `channels`."
        )


def check_width(n_channels: int, file: str) -> None:
    """Refuse a table too wide to be cytometry."""
    if n_channels > MAX_CHANNELS:
        raise InputError(
            f"{file} has {n_channels:,} channels, over the limit of {MAX_CHANNELS:,}. "
            "Export one row an event and one column a channel."
        )
