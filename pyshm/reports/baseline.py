"""The report of `pyshm baseline`."""

import numpy as np

from pyshm._native.history import RULED_OUT
from pyshm.files import FilePath
from pyshm.monitoring.learning import BaselineRun
from pyshm.plots import baseline
from pyshm.reports.page import Verdict, counted, write_page


def report_baseline(path: FilePath, result: BaselineRun, title: str = "", data: FilePath = "") -> None:
    """Write the page for a result of `learn_baseline`. `title` names the bridge, and `data` the source."""
    seen = np.isfinite(result.measured.frequencies).mean(axis=0)
    verdict = _verdict(result)
    write_page(path, "baseline", title, verdict, data=data, result=result, baseline=baseline, seen=seen)


def _verdict(result: BaselineRun) -> Verdict:
    fall = result.model.smallest_change
    modes, records = counted(len(result.model.frequencies), "mode"), counted(len(result.names), "record")
    follows = f"It follows {modes}, from {records}."
    if fall <= RULED_OUT:
        return Verdict("neutral", f"This baseline can confirm a fall of {fall:.2%} in frequency", follows)
    headline = f"This baseline cannot rule out a fall of {RULED_OUT:.0%} in frequency"
    return Verdict("warning", headline, f"{follows} Give it more records, longer ones, or temperatures.")
