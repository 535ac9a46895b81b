"""What the reports share: a verdict, the wording of figures, and turning a template into a file."""

import base64
import io
import math
import warnings
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, NamedTuple

import jinja2
import matplotlib.style
from matplotlib.figure import Figure

from pyshm import __version__, plots
from pyshm.files import FilePath, write_atomically
from pyshm.results import grouped

# The browser sets the figures' text, so that names in any script show.
_FIGURE_STYLE = ["default", {"svg.fonttype": "none"}]
_RASTER_DPI = 130

Tone = Literal["alarm", "warning", "fine", "neutral"]


class Verdict(NamedTuple):
    tone: Tone
    headline: str
    sentence: str


def write_page(path: FilePath, kind: str, title: str, verdict: Verdict, **fields: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pyshm", "reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = address, counted, grouped, percent, period, sentence, share
    environment.filters |= {function.__name__: function for function in filters}
    environment.globals |= {"plots": plots, "version": __version__, "now": datetime.now().astimezone()}
    with matplotlib.style.context(_FIGURE_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        page = environment.get_template(f"{kind}.html.jinja").render(fields, title=title, verdict=verdict)
    write_atomically(path, page.encode(errors="backslashreplace"))  # a file's name may not be UTF-8


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].removesuffix(".") + "."


def share(fraction: float) -> str:
    """As a percentage that is never rounded up to all."""
    return "over 99%" if 0.995 <= fraction < 1 else f"{fraction:.0%}"


def percent(fraction: float, digits: int) -> str:
    """Empty where it is unknown, and "none" where no share would be enough."""
    return "" if math.isnan(fraction) else "none" if fraction >= 1 else f"{fraction:.{digits}%}"


def period(times: Iterable[datetime | None]) -> str:
    known = sorted(f"{time:%Y-%m-%d %H:%M}" for time in times if time)
    return f"{known[0]} to {known[-1]}" if known else ""


def address(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", dpi=_RASTER_DPI, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
