"""The manual's Python and its walk-throughs run, its other commands parse, and its links lead somewhere."""

import re
import shlex
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import pytest

from pyshm.cli import COMMANDS, main
from tools import walk_through

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(
    r"(?:^|[;&|] )\s*(?:\$ )?(?:sudo (?:-u \w+ )?)?(?:\S*bin/|python3? -m )?pyshm (.*)", re.MULTILINE
)


def blocks(page, *languages):
    """Each block's code, after as many blank lines as keep the page's line numbers."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, found.start(3)) + re.sub(f"(?m)^{found[1]}", "", found[3])
        for found in FENCE.finditer(text)
        if found[2] in languages
    ]


def commands(page):
    shell = "".join(blocks(page, "", "sh", "bash", "shell", "console")).replace("\\\n", " ")
    return [
        list(takewhile(lambda word: not re.match(r"\d?[<>|&;]", word), shlex.split(line, comments=True)))
        for line in COMMAND.findall(shell)
    ]


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.strip().lower()).replace(" ", "-") for heading in headings}


def pages(having=bool):
    return pytest.mark.parametrize("page", list(filter(having, PAGES)), ids=lambda page: page.name)


@pages(lambda page: blocks(page, "python"))
def test_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for code in blocks(page, "python"):
        exec(compile(code, page, "exec"), namespace)


@pytest.mark.parametrize("page", walk_through.PAGES, ids=lambda page: page.name)
def test_a_walk_through_prints_what_it_shows(page, tmp_path):
    def words(text):  # the last digits differ between processors
        return [re.sub(r"[-+]?\d[\d.e+-]*", "0", line).split() for line in text.splitlines()]

    assert words(walk_through.played(page, tmp_path)) == words(page.read_text(encoding="utf-8"))


@pages(commands)
def test_commands_parse(page, monkeypatch, capsys):
    for words in commands(page):
        if words[0] in COMMANDS:
            monkeypatch.setattr(import_module(f"pyshm.cli.{words[0]}"), "run", lambda args: 0)
        try:
            status = main(words)
        except SystemExit as stop:  # --help ends this way too
            status = stop.code
        assert status == 0, f"pyshm {shlex.join(words)}\n{capsys.readouterr().err}"


@pages()
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page))):
        name, _, anchor = unquote(link).partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    assert not broken
