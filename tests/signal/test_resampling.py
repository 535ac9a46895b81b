import numpy as np
import pytest

from pyshm import Record, RecordError
from pyshm.signal.resampling import to_rate


def tone(fs, hz, count):
    return np.sin(2 * np.pi * hz * np.arange(count) / fs)


@pytest.mark.parametrize(
    ("source", "target"), [(204, 200), (198.85, 200), (1000, 200), (25600, 333.3), (100, 1024)]
)
@pytest.mark.parametrize("share", [0.01, 0.3, 0.45])
def test_the_passband_is_kept_under_gravity(source, target, share):
    hz = share * min(source, target)
    out = to_rate(Record(9.81 + tone(source, hz, int(4 * source)), source), target, band=hz)
    count, edge = out.data.shape[1], int(target / 2)
    assert out.fs == target
    assert out.duration == pytest.approx(4, abs=0.011)
    np.testing.assert_allclose(out.data[0, edge:-edge], 9.81 + tone(target, hz, count)[edge:-edge], atol=2e-4)


@pytest.mark.parametrize("hz", [111, 150, 390, 499])
def test_what_would_alias_is_90_db_down(hz):
    assert np.abs(to_rate(Record(tone(1000, hz, 4000), 1000), 200).data[0, 40:-40]).max() < 10 ** (-90 / 20)


def test_a_dead_sensor_stays_dead():
    assert np.ptp(to_rate(Record(np.full(500, 9.81), 204), 200).data) == 0


def test_the_same_rate_changes_nothing():
    record = Record(tone(200, 5, 100), 200.0001, ["z"], "m/s^2")
    same = to_rate(record, 200)
    assert (same.fs, same.channels, same.unit) == (200, ("z",), "m/s^2")
    np.testing.assert_array_equal(same.data, record.data)


def test_a_record_that_lacks_the_band_is_refused():
    record = Record(tone(100, 5, 400), 100)
    assert to_rate(record, 400, band=40).data.shape == (1, 1597)
    for band in (None, 60):
        with pytest.raises(RecordError, match="holds frequencies up to 45 Hz"):
            to_rate(record, 400, band)
