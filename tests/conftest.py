import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def field_data():
    if not os.environ.get("PYSHM_FIELD_DATA"):
        pytest.skip("set PYSHM_FIELD_DATA to the folder of measured public data")
    return Path(os.environ["PYSHM_FIELD_DATA"]).resolve()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With PYSHM_NO_SKIPS set, a missing tool or data set is a failure."""
    report = yield
    if report.skipped and os.environ.get("PYSHM_NO_SKIPS") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
    return report
