"""Figures of the temperature paper's chain."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from pyshm.monitoring.paper.chain import PaperIndices, PaperLocation
from pyshm.plots.style import AMBER, BLACK, BLUE, GREY, dots, legend_above, literal, new_figure

MOST_SENSORS = 12


def indices(result: PaperIndices) -> Figure:
    """DC against its confidence boundary CB, and DI, for each of the first sensors that are not discarded."""
    sensors = np.flatnonzero(result.kept)[:MOST_SENSORS]
    figure, grid = new_figure(1.3 + 1.05 * len(sensors), len(sensors), 2, sharex=True)
    records, windows = result.dc.shape[:2]
    x = 0.5 + (np.arange(records * windows) + 0.5) / windows
    for sensor, (left, right) in zip(sensors, grid, strict=True):
        dc, cb, di = (index[..., sensor].ravel() for index in (result.dc, result.cb, result.di))
        line = {"linewidth": 1, "rasterized": len(x) > 1000}
        left.plot(x, dc, color=BLUE, label="DC", **line)
        left.plot(x, cb, "--", color=BLACK, label="CB", **line)
        left.set_ylabel(literal(result.channels[sensor], 12))
        right.axhline(0, color=GREY, linewidth=0.8)
        right.plot(x, di, color=GREY, label="DI", **line)
        dots(right, x[di > 0], di[di > 0], AMBER, "DI above 0")
    for top, bottom, title in zip(grid[0], grid[-1], ("DC and CB", "DI"), strict=True):
        top.set_title(title, fontsize="medium", fontweight="bold")
        bottom.set_xlabel("record")
        bottom.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    legend_above(figure)
    return figure


def agreement(location: PaperLocation) -> Figure:
    """How well the random starts agree on a detection, at each sensor's position."""
    figure, grid = new_figure(2.6)
    axes = grid[0, 0]
    axes.vlines(location.positions, 0, location.scores, color=BLUE)
    axes.plot(location.positions, location.scores, "s", color=BLUE, clip_on=False)
    axes.set(xlabel="sensor's distance from the first support (m)", ylabel="starts that agree", ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure
