"""The report of `pyshm monitor` on the temperature paper's chain."""

from pyshm.files import FilePath
from pyshm.monitoring.paper.running import NO_VERDICT, PaperRun
from pyshm.plots import paper
from pyshm.reports.page import Verdict, sentence, write_page


def report_paper(path: FilePath, result: PaperRun, title: str = "", data: FilePath = "") -> None:
    """Write the page for a result of `run_paper`."""
    write_page(
        path,
        "paper.html.jinja",
        title=title,
        data=data,
        result=result,
        paper=paper,
        verdict=Verdict("neutral", "For study: no verdict", sentence(NO_VERDICT)),
        left_out=result.left_out,
    )
