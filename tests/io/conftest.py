from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sc_mixtest.io import read_samples


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def read():
    """Write files from text or bytes, as a.csv, b.fcs and so on, and read them untransformed."""

    def read(*contents, cofactor=None, **options):
        files = []
        for letter, content in zip("abcdefgh", contents, strict=False):
            data = content.encode() if isinstance(content, str) else content
            files.append(f"{letter}.fcs" if data.startswith(b"FCS") else f"{letter}.csv")
            Path(files[-1]).write_bytes(data)
        return read_samples(pd.DataFrame({"file": files}), cofactor=cofactor, **options)

    return read


@pytest.fixture(scope="session")
def fcs():
    """The bytes of an FCS 3.0 file, with channels named as "detector:marker".

    A keyword set to None is left out. `data` and `header` replace the events and their offsets, and `raw` joins TEXT.
    """

    def fcs(values, channels, *, dtype="<f4", overshoot=0, data=None, version="3.0", header=None, raw="", **keywords):
        values = np.asarray(values, dtype=dtype)
        text = {
            "PAR": len(channels),
            "TOT": len(values),
            "MODE": "L",
            "DATATYPE": {"f4": "F", "f8": "D"}.get(dtype[1:], "I"),
            "BYTEORD": "1,2,3,4" if dtype[0] == "<" else "4,3,2,1",
        }
        for n, channel in enumerate(channels, start=1):
            detector, _, marker = channel.partition(":")
            text |= {f"P{n}N": detector} | ({f"P{n}S": marker} if marker else {})
            text |= {f"P{n}E": "0,0", f"P{n}B": 8 * values.itemsize, f"P{n}R": 256}
        data = values.tobytes() if data is None else data
        start, stop = 2048, 2048 + len(data) - 1 + overshoot
        text |= {"BEGINDATA": start, "ENDDATA": stop} | keywords
        segment = ("|" + raw + "".join(f"${key}|{value}|" for key, value in text.items() if value is not None)).encode()
        offsets = "".join(f"{offset:8}" for offset in (58, 57 + len(segment), *(header or (start, stop)), 0, 0))
        return (f"FCS{version}    {offsets}".encode() + segment).ljust(start) + data + b"0" * overshoot

    return fcs


@pytest.fixture(scope="session")
def ion_counts():
    """Simulated mass cytometry: a third of the cells are stained, and the rest read 0 or a few counts."""

    def ion_counts(n_events, n_channels, seed=0):
        rng, shape = np.random.default_rng(seed), (n_events, n_channels)
        return np.where(rng.random(shape) < 0.3, rng.lognormal(5, 0.7, shape), rng.normal(0, 2, shape).clip(0))

    return ion_counts


@pytest.fixture(scope="session")
def fluorescence():
    """Simulated compensated flow cytometry, whose unstained cells spread either side of zero."""

    def fluorescence(n_events, n_channels, seed=0, spread=250):
        rng, shape = np.random.default_rng(seed), (n_events, n_channels)
        return spread * (rng.lognormal(4, 0.7, shape) * (rng.random(shape) < 0.3) + rng.normal(0, 1, shape))

    return fluorescence
