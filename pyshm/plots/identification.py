"""Figures of the modes that fixed sensors show: the stabilisation diagram, the shapes and their MAC."""

from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pyshm.modal.poles import mac
from pyshm.monitoring.identifying import ModesRun
from pyshm.plots.style import (
    AMBER,
    BLACK,
    BLUE,
    GREY,
    RED,
    dots,
    legend_above,
    literal,
    log_hertz,
    new_figure,
)
from pyshm.record import Floats, Record

_COLUMNS = 3
_BINS_BELOW_FIRST_MODE = 100
_MOST_NAMED_CHANNELS, _MOST_PRINTED_MACS = 8, 14
_LABEL_GAP = 0.025  # of the axis; closer labels are staggered


def stabilisation(result: ModesRun) -> Figure:
    """The poles of one record at each model order, over the median spectrum of all."""
    figure, grid = new_figure(4.4)
    axes, (hertz, order, stable) = grid[0, 0], result.poles().T
    draw_spectrum(axes, result.sample, result.modes.frequencies, result.tones, ("mode", "tone"))
    orders = axes.twinx()
    dots(orders, hertz[stable == 0], order[stable == 0], GREY, "new pole", "x")
    dots(orders, hertz[stable == 1], order[stable == 1], RED, "stable pole")
    orders.set(ylabel="model order", ylim=(0, order.max(initial=2) + 2))
    orders.yaxis.set_major_locator(MaxNLocator(integer=True))
    legend_above(figure)
    return figure


def shapes(result: ModesRun) -> Figure:
    return shape_panels(result.modes.frequencies, result.modes.shapes, result.sample[0].channels)[0]


def mac_matrix(result: ModesRun) -> Figure:
    values = mac(result.modes.shapes, result.modes.shapes)
    figure, grid = new_figure(4.5)
    axes, edges = grid[0, 0], np.arange(len(values) + 1) + 0.5
    figure.colorbar(axes.pcolormesh(edges, edges, values, vmin=0, vmax=1, cmap="Blues"), label="MAC")
    for (row, column), value in np.ndenumerate(values) if len(values) <= _MOST_PRINTED_MACS else ():
        colour = "white" if value > 0.6 else BLACK
        axes.text(column + 1, row + 1, f"{value:.2f}", ha="center", va="center", color=colour, size="x-small")
    axes.set(xlabel="mode", ylabel="mode", aspect="equal", ylim=edges[[-1, 0]])
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(20, integer=True))
    return figure


def draw_spectrum(
    axes: Axes, sample: Sequence[Record], modes: Floats, others: Collection[float], labels: tuple[str, str]
) -> None:
    """The records' median over all channels, with the modes numbered and the other peaks dashed."""
    from scipy.signal import welch  # slow to import, and few pages need it

    lowest = min([*modes, *others], default=0)
    fs, usual = sample[0].fs, int(np.median([record.data.shape[1] for record in sample]))
    frame = int(min(usual, 2 ** np.ceil(np.log2(_BINS_BELOW_FIRST_MODE * fs / (lowest or fs / 50)))))
    # Only the ends are tapered: a crossing's loudest part is at the start of its record.
    power = [
        welch(record.data, fs, ("tukey", 0.1), frame, noverlap=0)[1].mean(axis=0)
        for record in sample
        if record.data.shape[1] >= frame
    ]
    hertz, level = np.fft.rfftfreq(frame, 1 / fs), 10 * np.log10(np.nanmedian(power, axis=0) + 1e-300)
    shown = (hertz >= max(lowest / 4, hertz[2])) & (hertz < 0.49 * fs)
    axes.plot(hertz[shown], level[shown], color=BLACK, linewidth=0.8, rasterized=shown.sum() > 3000)
    log_hertz(axes, hertz[shown][0], fs / 2)
    axes.set_ylabel("power (dB)")
    _mark_modes(axes, modes, labels[0])
    for frequency in others:
        axes.axvline(frequency, color=AMBER, linewidth=1, linestyle="--", zorder=0, label=labels[1])


def _mark_modes(axes: Axes, frequencies: Floats, label: str) -> None:
    gaps, raised = np.diff(np.log(frequencies), prepend=-np.inf) / np.ptp(np.log(axes.get_xlim())), False
    for number, (frequency, gap) in enumerate(zip(frequencies, gaps, strict=True), 1):
        raised = gap < _LABEL_GAP and not raised
        axes.axvline(frequency, color=BLUE, linewidth=1, zorder=0, label=label)
        axes.text(
            frequency, 1.01 + 0.06 * raised, str(number), ha="center", transform=axes.get_xaxis_transform()
        )


def shape_panels(frequencies: Floats, shapes: Floats, names: Sequence[str]) -> tuple[Figure, list[Axes]]:
    figure, panels = mode_panels(frequencies, 1.5, sharey=True)
    x = np.arange(len(names))
    for axes, shape in zip(panels, shapes, strict=True):
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.plot(x, shape, "o-", color=BLUE, markersize=3, linewidth=1)
        if len(names) <= _MOST_NAMED_CHANNELS:
            axes.set_xticks(
                x, [literal(name, 12) for name in names], rotation=45, ha="right", fontsize="small"
            )
        else:
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    figure.supxlabel("channel", fontsize="medium")
    return figure, panels


def mode_panels(frequencies: Floats, height: float, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    columns = min(_COLUMNS, len(frequencies))
    rows = -(-len(frequencies) // columns)
    figure, grid = new_figure(0.9 + height * rows, rows, columns, sharey=sharey)
    for axes in grid.flat[len(frequencies) :]:
        axes.remove()
    for number, (axes, frequency) in enumerate(zip(grid.flat, frequencies, strict=False), 1):
        axes.set_title(f"mode {number}: {frequency:.4g} Hz", fontsize="medium")
    return figure, list(grid.flat[: len(frequencies)])
