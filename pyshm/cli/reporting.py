"""The `--report` option of train, compare and monitor."""

import argparse
from pathlib import Path


def add_report_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--report", type=_page, metavar="FILE.html", help="also write a report for the owner")
    parser.add_argument(
        "--title", default="", metavar="TEXT", help="the report's heading, such as the bridge"
    )


def _page(text: str) -> Path:
    """Checked before the work starts. The suffix keeps a slip from replacing a model or a record."""
    path = Path(text)
    if path.suffix.lower() not in (".html", ".htm"):
        raise argparse.ArgumentTypeError(f"the report's name must end in .html, unlike {text}")
    if not path.parent.is_dir() or path.is_dir():
        raise argparse.ArgumentTypeError(f"cannot write {text}; name a file in a folder that exists")
    return path
