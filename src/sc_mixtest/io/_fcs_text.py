"""The HEADER and TEXT segments of an FCS file, which say where its events are and how they are stored."""

import math
import re
from dataclasses import dataclass
from typing import BinaryIO

SIGNATURE = re.compile(rb"FCS\d\.\d  ")

_HEADER_BYTES = 58
_MAX_TEXT_BYTES = 2**24
_STANDARD_KEYWORD = re.compile(r"\s*\$[A-Za-z]\w+\s*")


class DamageError(Exception):
    """The file contradicts itself. The message says how."""


@dataclass(frozen=True)
class DataSet:
    """The keywords, in capitals, and the first and last bytes of TEXT and DATA as the HEADER gives them."""

    version: str
    keywords: dict[str, str]
    text: tuple[int, int]
    data: tuple[int, int]

    def get(self, keyword: str) -> str:
        """Return a keyword's value, or nothing."""
        return self.keywords.get(keyword, "")

    def number(self, keyword: str) -> float:
        """Return a keyword's value if it is a positive number, and otherwise 0."""
        return positive(self.get(keyword))

    def count(self, keyword: str) -> int:
        """Return a whole number that the file cannot be read without."""
        if not re.fullmatch(r"[0-9]{1,30}(\.0*)?", value := self.get(keyword)):
            raise DamageError(f"{keyword} is {value[:20]!r}" if value else f"it has no {keyword}")
        return int(value.partition(".")[0])


def positive(text: str) -> float:
    """Return a positive number, or 0 for anything else."""
    try:
        return float(text) if 0 < float(text) < math.inf else 0
    except ValueError:
        return 0


def read_data_set(binary: BinaryIO, size: int, start: int = 0) -> DataSet:
    """Read the keywords of the data set that begins at `start`, in a file of `size` bytes."""

    def segment(first: int, last: int) -> str:
        if not _HEADER_BYTES <= first < last <= min(size - start, first + _MAX_TEXT_BYTES):
            return ""
        binary.seek(start + first)
        return binary.read(last - first + 1).decode("utf-8", errors="replace")

    binary.seek(min(start, size))
    header = binary.read(_HEADER_BYTES)
    if not SIGNATURE.match(header):
        raise DamageError("it does not begin as one")
    offsets = [int(field) if (field := header[i : i + 8].strip()).isdigit() else 0 for i in range(10, 42, 8)]
    if not (text := segment(*offsets[:2])):
        raise DamageError("its keywords are missing")
    keywords = split_keywords(text)
    supplement = segment(*(int(positive(keywords.get(key, ""))) for key in ("$BEGINSTEXT", "$ENDSTEXT")))
    if supplement.startswith(text[0]):
        keywords = split_keywords(supplement) | keywords
    return DataSet(header[3:6].decode(), keywords, (offsets[0], offsets[1]), (offsets[2], offsets[3]))


def split_keywords(text: str) -> dict[str, str]:
    """Split TEXT at its first character, which stands for itself where it is doubled within a value.

    Instruments also write empty values, and forget to double. The next standard keyword puts the pairs back in step.
    """
    delimiter, keywords = text[0], {}
    words = text[1:].rstrip("\0 ").split(delimiter)
    at = 0
    while at + 1 < len(words):
        keyword, pieces = words[at].strip().upper(), [words[at + 1]]
        if not keyword.startswith("$") and _STANDARD_KEYWORD.fullmatch(pieces[0]):
            at += 1
            continue
        at += 2
        while at + 1 < len(words) and not words[at] and not _STANDARD_KEYWORD.fullmatch(words[at + 1]):
            pieces.append(words[at + 1])
            at += 2
        keywords[keyword] = delimiter.join(pieces).replace("\0", "").strip()
    return keywords
