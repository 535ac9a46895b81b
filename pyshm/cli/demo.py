"""`pyshm demo`: run the commands on simulated bridges."""

import argparse
import io
import shlex
from contextlib import redirect_stdout

from pyshm.cli import main
from pyshm.cli.common import Exit, complain

_FIRST_LINES, _LAST_LINES = 5, 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Needs no data, and writes only new files under ./pyshm-demo/."


def run(args: argparse.Namespace) -> int:
    from pyshm.demo import new_folder, steps  # SciPy would slow --help

    folder, reports = new_folder(), []
    print(f"Every bridge, vehicle and record here is simulated. Writing to {folder}/")
    for step in steps(folder):
        print(f"\n# {step.story}\n$ pyshm {step.command}", flush=True)
        words = shlex.split(step.command)
        with redirect_stdout(io.StringIO()) as output:
            status = main(words)
        print(_shortened(output.getvalue()), flush=True)
        if status != (Exit.CHANGED if step.changed else Exit.FINE):
            complain(f"the demo stops here: it did not expect exit status {status}")
            return Exit.ERROR
        if "--report" in words:
            reports.append(words[words.index("--report") + 1])
    print("\nAll of this was simulated; real bridges are harder. Open the reports in a browser:")
    print("\n".join(f"  {report}" for report in reports))
    return Exit.FINE


def _shortened(text: str) -> str:
    lines = text.splitlines()
    if len(lines) > _FIRST_LINES + _LAST_LINES + 4:
        lines[_FIRST_LINES:-_LAST_LINES] = [f"... {len(lines) - _FIRST_LINES - _LAST_LINES} more lines ..."]
    return "\n".join(lines)
