import csv
import io
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyshm._native.cells import SplitRows
from pyshm.readers.dates import days_in, posix, posix_times

ZONES = None, timezone.utc, timezone(timedelta(hours=-3.5)), ZoneInfo("Europe/Berlin")


@settings(max_examples=1000)
@given(st.text('a1é,;" \r\n', max_size=14), st.sampled_from(",;"))
def test_rows_are_split_as_the_csv_module_splits_them(text, separator):
    expected = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True))
    rows = SplitRows(text, separator)
    assert list(map(list, rows)) == expected
    assert rows.widths.tolist() == list(map(len, expected))
    assert rows.initials.tolist() == [("".join(row[:1]).encode() + b"\0")[0] for row in expected]
    assert list(rows.column(1, np.arange(len(rows)))) == ["".join(row[1:2]) for row in expected]


@given(
    st.lists(
        st.none() | st.datetimes(datetime(2, 1, 1), datetime(2200, 1, 1), timezones=st.sampled_from(ZONES))
    )
)
def test_a_column_of_times_is_counted_as_each_one_is(moments):
    expected = [posix(moment) if moment else np.nan for moment in moments]
    assert posix_times(moments) == pytest.approx(expected, abs=1e-4, rel=0, nan_ok=True)
    assert days_in(moments) == tuple(moment and moment.date().isoformat() for moment in moments)
