"""Figures of a baseline from fixed sensors: its spectrum, its mode shapes, and how its frequencies move."""

import numpy as np
from matplotlib.figure import Figure

from pyshm.monitoring.learning import BaselineRun
from pyshm.plots.identification import draw_spectrum, mode_panels, shape_panels
from pyshm.plots.style import BLUE, GREY, dots, legend_above, new_figure


def spectrum(result: BaselineRun) -> Figure:
    """The sample's median spectrum, with the modes that are followed and those that are not."""
    figure, grid = new_figure(3.6)
    labels = "followed", "found, not followed"
    draw_spectrum(grid[0, 0], result.sample, result.model.frequencies, result.unfollowed, labels)
    legend_above(figure)
    return figure


def shapes(result: BaselineRun) -> Figure:
    """Each mode at each channel, with the range of the middle 80% of the records."""
    model = result.model
    figure, panels = shape_panels(model.frequencies, model.shapes, model.describe()["channels"])
    for mode, axes in enumerate(panels):
        spread = np.nanquantile(result.measured.shapes[:, mode], (0.1, 0.9), axis=0)
        axes.vlines(np.arange(spread.shape[1]), *spread, color=BLUE)
    return figure


def scatter(result: BaselineRun) -> Figure:
    """Each mode in each record: against temperature where that is known, and otherwise in order."""
    figure, panels = mode_panels(result.model.frequencies, 1.7)
    known = np.isfinite(result.temperatures).any()
    x = result.temperatures if known else np.arange(1, len(result.names) + 1)
    judged = result.model.judge(result.measured, result.temperatures, conditions=result.conditions)
    for mode, axes in enumerate(panels):
        dots(axes, x, result.measured.frequencies[:, mode], GREY, "as measured")
        dots(axes, x, judged.corrected[:, mode], BLUE, "weather removed")
        axes.ticklabel_format(axis="y", useOffset=False)
    figure.supxlabel("temperature (°C)" if known else "record", fontsize="medium")
    figure.supylabel("frequency (Hz)", fontsize="medium")
    legend_above(figure)
    return figure
