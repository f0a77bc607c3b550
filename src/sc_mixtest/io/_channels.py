"""Which channels to keep, and where each file holds them."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches

import pandas as pd

from sc_mixtest._messages import InputError
from sc_mixtest.io._events import Channel, Events
from sc_mixtest.io._markers import reason_to_leave_out
from sc_mixtest.io._text import listing, tidy

logger = logging.getLogger("sc_mixtest")


class Panel:
    """The channels to read, which `channels` or else the first file settles, and all those seen on the way."""

    def __init__(self, channels: Sequence[str] | None) -> None:
        self.names = [] if channels is None else [tidy(str(name)) for name in channels]
        self._asked = channels is not None
        if self._asked and not 0 < len(self.names) == len(set(self.names)):
            raise InputError(f"`channels` must name one or more channels, each once, not [{listing(self.names, 60)}].")
        self._first_file = ""
        self._kept: dict[str, list[Channel]] = defaultdict(list)
        self._left_out: dict[tuple[str, str], list[Channel]] = defaultdict(list)

    def locate(self, events: Events) -> list[int]:
        """Return the file's column for each of `names`."""
        if not self._asked:
            self._agree(events)
        columns = [self._find(name, events) for name in self.names]
        for name, column in zip(self.names, columns, strict=True):
            if (first := self.names[columns.index(column)]) != name:
                raise InputError(f"{events.file}: {first!r} and {name!r} are one channel. Keep one in `channels`.")
            self._kept[name].append(events.channels[column])
        for column, channel in enumerate(events.channels):
            if column not in columns:
                name = channel.name or f"column {column + 1}"
                self._left_out[name, reason_to_leave_out(channel) or "not asked for"].append(channel)
        return columns

    def warn_of_differences(self) -> None:
        """Point out channels whose values may differ between files for reasons other than biology."""
        for name, seen in self._kept.items():
            # A column with a single name says nothing of its detector.
            pairs = dict.fromkeys(f"{c.detector} :: {c.marker}" for c in seen if c.marker not in {"", c.detector})
            if len(pairs) > 1:
                logger.warning(
                    "%r is not measured alike in all files (%s), which may set them apart.", name, listing(pairs)
                )

    def table(self, cofactors: Sequence[float]) -> pd.DataFrame:
        """List the channels kept, in order, then those left out."""
        rows = [
            (name, True, "", c, _detectors(self._kept[name])) for name, c in zip(self.names, cofactors, strict=True)
        ]
        rows += [(name, False, why, float("nan"), _detectors(seen)) for (name, why), seen in self._left_out.items()]
        return pd.DataFrame(rows, columns=["channel", "kept", "reason", "cofactor", "detector"])

    def _agree(self, events: Events) -> None:
        """Take the first file's markers, and refuse a later file with more, so that their order is immaterial."""
        markers = list(dict.fromkeys(channel.name for channel in events.channels if not reason_to_leave_out(channel)))
        if not self._first_file:
            if not markers:
                found = listing(f"{channel.name} ({reason_to_leave_out(channel)})" for channel in events.channels)
                raise InputError(f"{events.file} has no marker channels, only {found}. Name some in `channels`.")
            self.names, self._first_file = markers, events.file
        elif extra := [name for name in markers if name not in self.names]:
            missing = [name for name in self.names if name not in markers]
            raise InputError(
                f"{events.file} has {listing(extra)}, for which {self._first_file} has no values"
                f"{f', and lacks {listing(missing)}' if missing else ''}. "
                "Give each channel one name in all files, or list those they share in `channels`."
            )

    def _find(self, name: str, events: Events) -> int:
        channels = events.channels
        found = [i for i, channel in enumerate(channels) if channel.name == name]
        if self._asked and len(found) != 1:
            by_detector = [i for i, c in enumerate(channels) if name in {c.detector, f"{c.detector} :: {c.marker}"}]
            found = by_detector or found
        if len(found) > 1:
            detectors = dict.fromkeys(channels[i].detector for i in found)
            remedy = (
                f"Choose by detector ({listing(detectors)})" if len(detectors) > 1 else "Rename them, or list others"
            )
            raise InputError(f"{events.file} has {len(found)} channels called {name!r}. {remedy} in `channels`.")
        if not found:
            names = {channel.name.lower(): channel.name for channel in channels}
            close = [names[match] for match in get_close_matches(name.lower(), names, cutoff=0.5)]
            raise InputError(
                f"{events.file} has no channel {name!r}; it has {listing(dict.fromkeys([*close, *names.values()]))}. "
                "List channels that all the files have in `channels`."
            )
        return found[0]


def _detectors(seen: list[Channel]) -> str:
    return ", ".join(dict.fromkeys(channel.detector for channel in seen))
