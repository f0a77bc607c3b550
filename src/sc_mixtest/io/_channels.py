"""Which channels to keep, and where each file holds them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches

import pandas as pd

from sc_mixtest._messages import InputError, named, suggest, warn
from sc_mixtest.io._events import COMPENSATED, Channel
from sc_mixtest.io._markers import QUALITY, UNNAMED, reasons_to_leave_out, without_metal
from sc_mixtest.io._text import listing, tidy

Names = str | Sequence[str]

_ON_REQUEST = "left out on request"
# From the strictest to the loosest.
_SPELLINGS: list[Callable[[Channel], set[str]]] = [
    lambda channel: {channel.name},
    lambda channel: {channel.detector, f"{channel.detector} :: {channel.marker}"},
    lambda channel: {COMPENSATED.sub("", channel.name), channel.bare_detector, without_metal(channel.name)},
]


def as_names(names: Names) -> list[str]:
    """Take one name, or several."""
    return [tidy(str(name)) for name in ([names] if isinstance(names, str) else names)]


def matches(name: str, channels: Sequence[Channel]) -> list[int]:
    """Return the columns that a user may mean by a name: a marker, a detector, or a marker without its metal."""
    found: list[int] = []
    for spellings in _SPELLINGS:
        if len(fitting := [i for i, channel in enumerate(channels) if name in spellings(channel)]) == 1:
            return fitting
        found = found or fitting
    return found


def find(name: str, channels: Sequence[Channel], file: str, argument: str) -> int:
    """Return the one column that a name in some argument means."""
    found = matches(name, channels) or matches(COMPENSATED.sub("", name), channels)
    if len(found) > 1:
        # A marker's name is often on the height of its pulse as well as on the area.
        reasons = reasons_to_leave_out(tuple(channels))
        found = [i for i in found if reasons[i] in {"", *QUALITY}] or found
    if len(found) > 1:
        detectors = dict.fromkeys(channels[i].detector for i in found)
        remedy = f"Choose by detector ({listing(detectors)})" if len(detectors) > 1 else "Rename them, or list others"
        raise InputError(f"{file} has {len(found)} channels called {name!r}. {remedy} in {named(argument)}.")
    if not found:
        names = {channel.name.lower(): channel.name for channel in channels}
        close = [names[match] for match in get_close_matches(name.lower(), names, cutoff=0.5)]
        raise InputError(
            f"{file} has no channel {name!r}; it has {listing(dict.fromkeys([*close, *names.values()]))}. "
            f"Give {named(argument)} only channels that every sample has."
        )
    return found[0]


class Panel:
    """The channels to read, which `channels` or else the first file settles, and all those seen on the way."""

    def __init__(self, channels: Names | None, without: Names) -> None:
        self.asked = None if channels is None else as_names(channels)
        if self.asked is not None and not 0 < len(self.asked) == len(set(self.asked)):
            listed = listing(self.asked, 60)
            raise InputError(f"{named('channels')} must name one or more channels, each once, not [{listed}].")
        self.without = as_names(without)
        self.names: list[str] = []
        self.seen: dict[Channel, None] = {}
        self.kept: dict[str, list[Channel]] = defaultdict(list)
        self._first_file = ""
        self._left_out: dict[tuple[str, str], list[Channel]] = defaultdict(list)

    def locate(self, file: str, channels: Sequence[Channel], *, by_name: bool) -> tuple[list[int], dict[str, int]]:
        """Return the file's column for each of `names`, and those of the quality channels that are left out.

        Unless `by_name`, the columns are genes or numbers, whose names say nothing of time or scatter.
        """
        self.seen |= dict.fromkeys(channels)
        own = reasons_to_leave_out(tuple(channels)) if by_name else ("",) * len(channels)
        dropped = {i for name in self.without for i in matches(name, channels)}
        reasons = [_ON_REQUEST if i in dropped and reason in {"", UNNAMED} else reason for i, reason in enumerate(own)]
        if self.asked is None:
            columns = self._markers(file, channels, reasons, by_name=by_name)
        else:
            columns = self._asked_for(self.asked, file, channels, dropped)
        for name, column in zip(self.names, columns, strict=True):
            self.kept[name].append(channels[column])
        others = sorted(set(range(len(channels))) - set(columns))
        for i in others:
            self._left_out[channels[i].name or f"column {i + 1}", reasons[i] or "not asked for"].append(channels[i])
        quality = {i: COMPENSATED.sub("", channels[i].name) for i in others if reasons[i] in QUALITY}
        counts = Counter(quality.values())
        return columns, {
            name if counts[name] == 1 else f"{name} {channels[i].detector}": i for i, name in quality.items()
        }

    def leave_out(self, name: str, reason: str) -> None:
        """Give up a channel once all files are read."""
        self.names.remove(name)
        self._left_out[name, reason] = self.kept.pop(name)

    def require_seen(self, names: Iterable[str], argument: str) -> None:
        """Refuse a name that no file has, which is probably misspelt."""
        for name in names:
            if not matches(name, list(self.seen)):
                known = dict.fromkeys(channel.name for channel in self.seen)
                raise InputError(f"{named(argument)} names {name!r}, which is not a channel. {suggest(name, known)}")

    def warn_of_doubts(self) -> None:
        """Point out channels that may differ between files for reasons other than biology, or be missed."""
        for name, seen in self.kept.items():
            # A column with a single name says nothing of its detector.
            pairs = dict.fromkeys(f"{c.bare_detector} :: {c.marker}" for c in seen if c.has_marker)
            if len(pairs) > 1:
                warn(f"{name!r} is not measured alike in all files ({listing(pairs)}), which may set them apart.")
        if self.asked is None and (unnamed := [name for name, reason in self._left_out if reason == UNNAMED]):
            warn(
                f"Detectors without a marker name were taken to be empty, and left out: {listing(unnamed)}. "
                f"If one holds a stain or a reporter, list it with the markers in {named('channels')}."
            )

    def table(self, cofactors: Iterable[float]) -> pd.DataFrame:
        """List the channels kept, in order, then those left out."""
        rows = [(name, True, "", c, _detectors(self.kept[name])) for name, c in zip(self.names, cofactors, strict=True)]
        rows += [(name, False, why, float("nan"), _detectors(seen)) for (name, why), seen in self._left_out.items()]
        return pd.DataFrame(rows, columns=["channel", "kept", "reason", "cofactor", "detector"])

    def _asked_for(self, asked: list[str], file: str, channels: Sequence[Channel], dropped: set[int]) -> list[int]:
        names: dict[int, str] = {}
        for name in asked:
            if (first := names.setdefault(find(name, channels, file, "channels"), name)) != name:
                raise InputError(f"{file}: {first!r} and {name!r} are one channel. Keep one in {named('channels')}.")
            if dropped & set(names):
                raise InputError(f"{name!r} is in both {named('channels')} and {named('without')}. Remove it from one.")
        self.names = list(asked)
        return list(names)

    def _markers(self, file: str, channels: Sequence[Channel], reasons: list[str], *, by_name: bool) -> list[int]:
        """Take the first file's markers, and refuse a later file with more, so that their order is immaterial."""
        markers = [i for i, reason in enumerate(reasons) if not reason]
        names = [channels[i].name for i in markers]
        if by_name and (repeated := [name for name, count in Counter(names).items() if count > 1]):
            find(repeated[0], [channels[i] for i in markers], file, "channels")
        if not self._first_file:
            if not markers:
                found = listing(f"{channel.name} ({why})" for channel, why in zip(channels, reasons, strict=True))
                raise InputError(f"{file} has no marker channels, only {found}. Name some in {named('channels')}.")
            self.names, self._first_file = names, file
        if names == self.names:
            return markers
        here, first = ({COMPENSATED.sub("", name): name for name in each} for each in (names, self.names))
        if extra := [name for key, name in here.items() if key not in first]:
            missing = [name for key, name in first.items() if key not in here]
            raise InputError(
                f"{file} has {listing(extra)}, for which {self._first_file} has no values"
                f"{f', and lacks {listing(missing)}' if missing else ''}. "
                f"Give each channel one name in all files, or leave these out with {named('without')}."
            )
        return [
            markers[names.index(here[key])] if key in here else find(name, channels, file, "channels")
            for key, name in first.items()
        ]


def _detectors(seen: list[Channel]) -> str:
    return ", ".join(dict.fromkeys(channel.detector for channel in seen))
