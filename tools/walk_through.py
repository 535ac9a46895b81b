"""Runs the manual's walk-throughs, and writes their output and their pictures into them.

python -m tools.walk_through      The pictures need Chromium.

A command is a line that begins with "$ " in a console block. `pictures/NAME.png` shows the page `NAME.html`.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from pyshm.cli.demo import shortened

PAGES = sorted((Path(__file__).parents[1] / "docs").glob("first-*.md"))

_COMMAND = re.compile(r"^\$ (.*)\n(?:(?!\$ |```).*\n)*", re.MULTILINE)
_PICTURE = re.compile(r"\(pictures/(\S+)\.png(#\S+)?\)")
_WINDOW = "1000,900"


def played(page: Path, folder: Path) -> str:
    """The page's text, with what each command prints now. `folder` is empty."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    here = folder

    def run(found: re.Match[str]) -> str:
        nonlocal here
        if found[1].startswith("cd "):
            here /= found[1].removeprefix("cd ")
            return found[0]
        command, env = f"exec 2>&1; {found[1]}", os.environ | {"PATH": path}
        done = subprocess.run(command, shell=True, cwd=here, env=env, capture_output=True)
        return f"$ {found[1]}\n{shortened(done.stdout.decode())}".rstrip("\n") + "\n"

    return _COMMAND.sub(run, page.read_text(encoding="utf-8"))


def main() -> None:
    for page in PAGES:
        with TemporaryDirectory() as name:
            page.write_text(text := played(page, Path(name)), encoding="utf-8")
            for picture, anchor in _PICTURE.findall(text):
                (report,) = Path(name).glob(f"*/{picture}.html")
                saved = f"--screenshot={page.parent}/pictures/{picture}.png"
                options = "--headless", "--no-sandbox", "--hide-scrollbars", f"--window-size={_WINDOW}"
                subprocess.run(["chromium", *options, saved, report.as_uri() + anchor], check=True)


if __name__ == "__main__":
    main()
