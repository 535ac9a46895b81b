"""What the reports share: a verdict, the list of what was left out, and turning a template into a file."""

import base64
import io
import warnings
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


class Verdict(NamedTuple):
    tone: Literal["alarm", "warning", "fine", "neutral"]
    headline: str
    sentence: str


def write_page(path: FilePath, template: str, **fields: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pyshm", "reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "address": _address,
        "grouped": grouped,
        "counted": counted,
        "sentence": sentence,
        "share": share,
    }
    environment.globals |= {"plots": plots, "version": __version__, "now": datetime.now().astimezone()}
    with matplotlib.style.context(_FIGURE_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        page = environment.get_template(template).render(fields)
    write_atomically(path, page.encode(errors="backslashreplace"))  # a file's name may not be UTF-8


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].removesuffix(".") + "."


def share(fraction: float) -> str:
    """As a percentage that is never rounded up to all."""
    return "over 99%" if 0.995 <= fraction < 1 else f"{fraction:.0%}"


def _address(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", dpi=_RASTER_DPI, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
