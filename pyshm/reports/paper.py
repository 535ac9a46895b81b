"""The report of `pyshm monitor` on the temperature paper's chain."""

from pyshm.files import FilePath
from pyshm.monitoring.paper.running import NO_VERDICT, PaperRun
from pyshm.plots import paper
from pyshm.reports.page import Verdict, sentence, write_page


def report_paper(path: FilePath, result: PaperRun, title: str = "", data: FilePath = "") -> None:
    """Write the page for a result of `run_paper`."""
    verdict = Verdict("neutral", "For study: no verdict", sentence(NO_VERDICT))
    write_page(path, "paper", title, verdict, data=data, result=result, paper=paper)
