import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache_apart(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


def folder_named_by(variable, content):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to the folder of {content}")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def field_data():
    return folder_named_by("PYSHM_FIELD_DATA", "measured public data")


@pytest.fixture(scope="session")
def cases():
    return folder_named_by("PYSHM_CASES", "small files that are hard to read")


@pytest.fixture(scope="session")
def sites():
    """Makes the outside test sites importable."""
    folder = folder_named_by("PYSHM_SITES", "simulated test sites")
    sys.path.append(str(folder))
    return folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With PYSHM_NO_SKIPS set, a missing tool or data set is a failure."""
    report = yield
    if report.skipped and os.environ.get("PYSHM_NO_SKIPS") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
    return report
