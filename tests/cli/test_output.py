import os
import subprocess
import sys

import numpy as np
import pytest

from pyshm.cli.common import Exit, summarise
from pyshm.results import LeftOut


def test_a_windows_code_page_takes_any_name(tmp_path):
    np.save(tmp_path / "Łódź.npy", np.random.default_rng(0).standard_normal(500))
    command = [sys.executable, "-m", "pyshm", "inspect", tmp_path / "Łódź.npy", "--fs", "100"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert done.returncode == 0 and "ód" in done.stdout.decode("cp1252")


@pytest.mark.parametrize(
    ("statuses", "failed", "expected"),
    [
        (["unchanged", "inconclusive", "changed"], True, 3),
        (["unchanged", "inconclusive"], True, 4),
        (["unchanged"], True, 1),
        (["unchanged"], False, 0),
    ],
)
def test_the_most_urgent_verdict_sets_the_exit_status(statuses, failed, expected):
    assert Exit.of(statuses, failed) == expected


def test_refusals_are_summed_up_by_cause():
    gaps = [
        LeftOut(f"van/{number}.csv", f"gap after sample {number}, at 0.{number} s") for number in range(2000)
    ]
    odd = [LeftOut(f"{letter}.csv", f"no channel {letter}") for letter in "abcdefghij"]
    lines = summarise([*odd, *gaps])
    assert lines[0] == "van/0.csv: gap after sample 0, at 0.0 s (and 1,999 more like it)"
    assert lines[1:] == [*map(str, odd[:7]), "and 3 more, for other causes"]
    assert summarise([]) == []
