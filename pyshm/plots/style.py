"""The look that the figures share. It is set on each figure, never in `rcParams`."""

import io
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

# Okabe and Ito's colours, which colour-blind readers tell apart.
BLUE, RED, AMBER, GREY, BLACK = "#0072b2", "#d55e00", "#e69f00", "#999999", "#222222"

_WIDTH = 8.5  # inches
_LONGEST_NAME = 26
_MOST_VECTOR_POINTS = 300


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows only pyplot's figures by itself."""
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def new_figure(height: float, rows: int = 1, columns: int = 1, **layout: Any) -> tuple[Figure, Any]:
    """A figure `height` inches high, and a 2-D array of its axes."""
    figure = _NotebookFigure((_WIDTH, height), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, **layout)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def legend_above(figure: Figure) -> None:
    """One entry for each label in the figure."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside upper center", ncols=4, frameon=False)


def dots(axes: Axes, x: Any, y: Any, colour: str, label: str, marker: str = "o") -> None:
    if len(x):
        many = len(x) > _MOST_VECTOR_POINTS
        size = 2 if many else 4
        axes.plot(x, y, marker, color=colour, label=label, markersize=size, mew=0.5, rasterized=many)


def log_hertz(axes: Axes, lowest: float, highest: float) -> None:
    axes.set(xscale="log", xlim=(lowest, highest), xlabel="frequency (Hz)")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())


def literal(name: object, longest: int = _LONGEST_NAME) -> str:
    """A user's name for something, as one short line that Matplotlib does not read as mathematics."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    if len(text) > longest:  # names that are alike tend to differ at their ends
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return text.replace("$", r"\$")
