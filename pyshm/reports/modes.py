"""The report of `pyshm modes`."""

from pyshm.files import FilePath
from pyshm.monitoring.identifying import ModesRun
from pyshm.plots import identification
from pyshm.reports.page import Verdict, counted, sentence, write_page


def report_modes(path: FilePath, result: ModesRun, title: str = "", data: FilePath = "") -> None:
    """Write the page for a result of `find_modes`. `title` names the bridge, and `data` the source."""
    hertz = result.modes.frequencies
    if len(hertz):
        found = f"{counted(len(hertz), 'mode')}, the lowest at {hertz[0]:.3g} Hz"
        verdict = Verdict("neutral", found, f"They come from {counted(len(result.sample), 'record')}.")
    else:
        verdict = Verdict("warning", "No mode was found", sentence(result.modes.reason))
    write_page(path, "modes", title, verdict, data=data, result=result, identification=identification)
