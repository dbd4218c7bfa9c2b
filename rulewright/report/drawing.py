"""A picture, and what all pictures share: their style, and labels that fit the room given to them."""

from __future__ import annotations

import io
import re
import textwrap
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import RLock

import matplotlib.style
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from matplotlib.ft2font import FT2Font, LoadFlags

from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.html.listing import visible
from rulewright.grammar.text.printer import show
from rulewright.grammar.values import spelt
from rulewright.records.write import PathLike, whole_file

FORMATS = ("svg", "png", "pdf")
WIDE, HALF = 680, 335  # Lengths are in points.
FONT, SIZE = "DejaVu Sans", 9
INK, GREY, LINE, PALE = "#1c2733", "#5d6b79", "#b9c3cd", "#eef2f6"
STYLE = {
    "font.sans-serif": [FONT, "Verdana", "Arial"],
    "font.size": SIZE,
    "text.parse_math": False,  # A "$" in a name is a dollar sign.
    "text.color": INK,
    "svg.fonttype": "none",
    "axes.edgecolor": LINE,
    "axes.labelcolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": PALE,
    "legend.frameon": False,
    **{f"{axis}tick.{key}": colour for axis in "xy" for key, colour in (("color", LINE), ("labelcolor", INK))},
}
_STYLING = RLock()  # matplotlib takes some settings only from a global table.


@dataclass(frozen=True)
class Picture:
    """A picture that is drawn when it is asked for."""

    title: str
    caption: str
    draw: Callable[[], Figure]

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the picture alone.

        Args:
            path: The file, whose ending gives the format: .svg, .png or .pdf.
            overwrite: Replace a file even if it may hold edits.
        """
        data = self._render(check_format(Path(path).suffix[1:].lower()))
        with whole_file(path, overwrite=overwrite) as draft:
            draft.write_bytes(data)

    def svg(self, key: str = "") -> Markup:
        """An `svg` element, with its text escaped. Give each picture on a page its own `key`, so ids differ."""
        text = self._render("svg", key).decode()
        # The names of groups would repeat from one picture to the next, and the style sheet would reach the page.
        text = re.sub(r'(?<=<g) id="\w+(?:\.\w+)*"|<style .*?</style>', "", text[text.index("<svg") + 4 :])
        return Markup(f'<svg role="img" aria-label="{escape(visible(self.title))}" stroke-linejoin="round"{text}')

    def _repr_html_(self) -> str:
        return str(self.svg())

    def _render(self, format: str, key: str = "") -> bytes:
        undated = {"svg": dict.fromkeys(("Date", "Creator", "Format", "Type")), "pdf": {"CreationDate": None}}
        style = STYLE | {"svg.hashsalt": key + self.title}
        with _STYLING, matplotlib.style.context(["default", style]), warnings.catch_warnings():
            if format == "svg":  # Its text is set by the browser, which has other fonts to fall back on.
                warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            self.draw().savefig(data := io.BytesIO(), format=format, dpi=200, metadata=undated.get(format))
        return data.getvalue()


def check_format(format: str) -> str:
    if format not in FORMATS:
        raise DataError(f'Cannot save a picture as "{format}". The formats are {", ".join(FORMATS)}.')
    return format


def chart(width: float, height: float, left: float = 48, bottom: float = 38, top: float = 10) -> tuple[Figure, Axes]:
    """A figure with axes inside these margins."""
    figure = Figure((width / 72, height / 72))
    box = left / width, bottom / height, (width - left - 18) / width, (height - bottom - top) / height
    return figure, figure.add_axes(box)


def canvas(width: float, height: float) -> tuple[Figure, Axes]:
    """A bare figure, on which places are in points from the top left."""
    figure = Figure((width / 72, height / 72))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    return figure, axes


@cache
def _font() -> FT2Font:
    return FT2Font(findfont(FONT))


@cache
def _advance(char: str) -> float:
    if not _font().get_char_index(ord(char)):
        return 1.3 * SIZE
    return SIZE * _font().load_char(ord(char), LoadFlags.NO_SCALE).horiAdvance / _font().units_per_EM


def width_of(text: str) -> float:
    return sum(map(_advance, text))


def fit(value: object, room: float) -> str:
    """A value as one line, with its middle left out if it is too long, since long names often differ at the end."""
    text = visible(show(value) if isinstance(value, m.Node) else spelt(value))
    if len(text) < room and width_of(text) <= room:
        return text
    keep = min(len(text), int(room / 2))
    while width_of(short := f"{text[: keep - keep // 3]}…{text[len(text) - keep // 3 :]}") > room and keep:
        keep -= 1
    return short


def wrap(text: str, room: float, most: int) -> list[str]:
    """The text as at most so many lines that fit."""
    text = visible(text[:2000])
    letters = max(4, int(room * len(text) / max(1, width_of(text))))
    while letters > 4 and max(map(width_of, textwrap.wrap(text, letters)[:most]), default=0) > room:
        letters -= 1
    return textwrap.wrap(text, letters, max_lines=most, placeholder=" …")
