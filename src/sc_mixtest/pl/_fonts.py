"""Fonts for labels that the usual one cannot draw, such as Chinese or Japanese names."""

from contextlib import suppress
from functools import lru_cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from sc_mixtest._messages import warn
from sc_mixtest._words import listed


def add_missing_fonts(figure: Figure) -> None:
    """Let each text fall back on installed fonts that have its characters, and warn of those that none has."""
    undrawn: set[str] = set()
    for text in figure.findobj(Text):
        if not text.get_text().isascii():
            usual = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
            missing = {letter for letter in text.get_text() if letter.isprintable()}
            families, left = _fallbacks(frozenset(missing - _drawable(usual, frozenset(missing))))
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))
            undrawn |= left
    if undrawn:
        warn(
            f"No installed font can draw {listed(map(repr, sorted(undrawn)))}, so a figure shows boxes in their place. "
            "Install a font that has them, such as Noto Sans CJK, or rename those labels."
        )


def _drawable(font: FT2Font, letters: frozenset[str]) -> frozenset[str]:
    return frozenset(letter for letter in letters if font.get_char_index(ord(letter)))


@lru_cache(maxsize=1024)
def _fallbacks(letters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """Return font families that draw some letters, and the letters that are left."""
    families = []
    for entry in sorted(font_manager.fontManager.ttflist, key=lambda entry: ("Sans" not in entry.name, entry.name)):
        # Last Resort has every character, as a box.
        if letters and entry.style == "normal" and entry.weight == 400 and "Resort" not in entry.name:
            with suppress(OSError, RuntimeError):  # The list can outlive a font.
                if found := _drawable(font_manager.get_font(entry.fname), letters):
                    families.append(entry.name)
                    letters -= found
    return families, letters
