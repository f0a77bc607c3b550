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
    """The bytes of an FCS 3.0 file, with channels named as "detector:marker"."""

    def fcs(values, channels, *, dtype="<f4", overshoot=0, **keywords):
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
        start, stop = 2048, 2048 + values.nbytes - 1 + overshoot
        text |= {"BEGINDATA": start, "ENDDATA": stop} | keywords
        segment = ("|" + "".join(f"${key}|{value}|" for key, value in text.items())).encode()
        header = "FCS3.0    " + "".join(f"{offset:8}" for offset in (58, 57 + len(segment), start, stop, 0, 0))
        return (header.encode() + segment).ljust(start) + values.tobytes() + b"0" * overshoot

    return fcs
