"""Events from an FCS file."""

import re
import struct
import warnings
from pathlib import Path

import flowio
import numpy as np
from flowio.exceptions import FlowIOException, MultipleDataSetsError

from sc_mixtest.io._events import Channel, Events, Values, check_width
from sc_mixtest.io._text import tidy

# What flowio lets through from a damaged file.
_DAMAGE = (FlowIOException, EOFError, LookupError, NotImplementedError, UserWarning, ValueError, re.error, struct.error)
# flowio joins a keyword whose value is empty to the next one, which is then lost.
_LOST_KEYWORD = re.compile(r".+[/|\\\f!*](p\d+[egs]|spill(over)?)")


def is_fcs(path: Path) -> bool:
    """Recognise an FCS file by its extension or its first bytes."""
    with path.open("rb") as binary:
        return path.suffix.lower() == ".fcs" or re.match(rb"FCS\d\.\d  ", binary.read(8)) is not None


def read_fcs(path: Path, file: str) -> Events:
    """Read the events on a linear scale, without compensation."""
    try:
        with path.open("rb") as binary, warnings.catch_warnings():
            # flowio's other warnings mean that it guessed the byte order or read nothing.
            warnings.simplefilter("error", UserWarning)
            warnings.filterwarnings("ignore", "FCS file .* reported incorrect data offset")
            fcs = flowio.FlowData(binary, ignore_offset_error=True)
        values = _linear_values(fcs)
    except MultipleDataSetsError:
        raise ValueError(f"{file} holds several data sets. Export the one to analyse as its own FCS file.") from None
    except _DAMAGE as error:
        cause = f"no keyword {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        problem = f"is cut short, damaged or not an FCS file ({cause})" if path.stat().st_size else "is empty"
        raise ValueError(f"{file} {problem}. Copy or export it again.") from None
    if not len(values):
        raise ValueError(f"{file} has no events. Remove it from the sheet.")
    check_width(fcs.channel_count, file)

    channels = [Channel(tidy(pnn), tidy(pns)) for pnn, pns in zip(fcs.pnn_labels, fcs.pns_labels, strict=True)]
    spillover = next(filter(None, (fcs.text.get(key, "").strip() for key in ("spillover", "spill", "comp"))), "")
    return Events(file, channels, values, lambda row, column: (f"event {row}", str(values[row, column])), spillover)


def _linear_values(fcs: flowio.FlowData) -> Values:
    """Do as `FlowData.as_array` does, but check the layout, and spare its copy of the file in double precision."""
    if sorted(fcs.channels) != list(range(1, fcs.channel_count + 1)):
        raise ValueError(f"$PAR says {fcs.channel_count} channels, but {len(fcs.channels)} are named")
    for key, value in fcs.text.items():
        if lost := _LOST_KEYWORD.fullmatch(key):
            raise ValueError(f"the keyword before ${lost[1].upper()} has no value")
        if re.fullmatch(r"p\d+datatype", key) and value != fcs.data_type:
            raise ValueError("channels of different data types are not supported")
    flat = np.asarray(fcs.events)
    n_values = fcs.event_count * fcs.channel_count
    # In 8-bit data, an offset that is off by one adds a whole value.
    if len(flat) not in {n_values, n_values + (flat.itemsize == 1)}:
        raise ValueError(f"$TOT says {fcs.event_count:,} events, but it holds {len(flat) / fcs.channel_count:,.10g}")

    with np.errstate(over="ignore"):
        values = flat[:n_values].astype(np.float32, copy=False).reshape(-1, fcs.channel_count)
        if fcs.time_index is not None:
            values[:, fcs.time_index] *= float(fcs.text.get("timestep", "").strip() or 1)
        for number, channel in fcs.channels.items():
            column = values[:, number - 1]
            decades, at_zero = channel["pne"]
            if decades > 0:
                column[:] = at_zero * 10 ** (decades * column.astype(np.float64) / channel["pnr"])
            if channel["png"] not in {0, 1}:
                column /= channel["png"]
    return values
