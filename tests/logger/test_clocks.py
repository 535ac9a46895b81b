import numpy as np
import pytest

from pyshm.logger.clocks import CountedClock, StampedClock
from pyshm.logger.decoding import Scans
from pyshm.logger.feed import at_rate
from pyshm.logger.gps import USUAL_DELAY, GpsClock
from pyshm.signal.stream import Block, Fix
from pyshm.signal.stretches import split_at_gaps

TAKEN = np.arange(60_000) / 1000


def stretches(clock, taken, stamps=None, stall=(0, 0), late=0.003, seed=0):
    """Deliver the samples twenty at a time, a little late, and not at all during the stall."""
    rng, blocks, first = np.random.default_rng(seed), [], 0
    for stop in range(20, len(taken) + 1, 20):
        if not stall[0] < taken[stop - 1] < stall[1]:
            scans = Scans(None if stamps is None else stamps[first:stop], taken[None, first:stop])
            blocks += clock.stamp(scans, 500 + taken[stop - 1] + rng.exponential(late))
            first = stop
    blocks += clock.finish()
    return split_at_gaps(
        np.concatenate([block.times for block in blocks]), np.hstack([block.data for block in blocks])
    )


@pytest.mark.parametrize("step", [3600, -3600, -4294.967296])
@pytest.mark.parametrize("at", [30_000, 30_007])
def test_a_clock_that_steps_makes_no_gap(step, at):
    (record,) = stretches(StampedClock(1000), TAKEN, 1.8e9 + TAKEN + step * (np.arange(60_000) >= at))
    assert (record.fs, record.data.size) == (1000, 60_000)


@pytest.mark.parametrize("lost", [5, 3000])
def test_lost_samples_stay_a_gap(lost):
    taken = np.delete(TAKEN, np.s_[30_000 : 30_000 + lost])
    first, second = stretches(StampedClock(1000), taken, taken)
    assert second.offset - first.offset - first.duration == pytest.approx(lost / 1000)


def test_a_sensor_that_restarts_its_clock_after_a_silence_leaves_a_gap():
    taken = np.delete(TAKEN, np.s_[30_000:32_000])
    _, second = stretches(StampedClock(1000), taken, taken - 32 * (taken >= 32))
    assert second.offset == pytest.approx(32, abs=0.05)


@pytest.mark.parametrize("rate", [960, 997, 1020])
def test_a_sensors_own_stamps_are_paced_by_the_computers_clock(rate):
    """The chip believes that it samples at 1 kHz."""
    taken, clock = np.arange(60 * rate) / rate, StampedClock(1000)
    (record,) = stretches(clock, taken, 7 + np.arange(len(taken)) / 1000, stall=(20, 24))
    assert record.fs == pytest.approx(rate, rel=5e-5)
    assert record.data.size == len(taken)
    assert clock.at(560) == pytest.approx(record.offset + record.duration, abs=0.02)


def test_made_up_stamps_do_not_hide_a_starved_sensor():
    (record,) = stretches(StampedClock(1000), 10 * TAKEN[:6000], TAKEN[:6000])
    assert record.fs == pytest.approx(100, rel=1e-3)


def test_the_stamps_of_a_recording_are_believed():
    (record,) = stretches(StampedClock(1000), TAKEN / 5, TAKEN)
    assert (record.fs, record.data.size) == (1000, 60_000)


def test_a_gap_in_a_recording_is_no_step_of_its_clock():
    taken = np.delete(TAKEN, np.s_[30_000:33_000])
    assert len(stretches(StampedClock(50), taken / 50, 20 * taken)) == 2


@pytest.mark.parametrize(("late", "error"), [(0.003, 0), (0.05, 5e-5)])
def test_true_stamps_are_not_bent_by_late_reads(late, error):
    for seed in range(25, 45):
        (record,) = stretches(StampedClock(1000), TAKEN[:12_000], TAKEN[:12_000], late=late, seed=seed)
        assert record.fs == pytest.approx(1000, rel=error, abs=0)


def test_without_stamps_a_jerky_link_is_not_taken_for_lost_samples():
    (record,) = stretches(CountedClock(100), 10 * TAKEN[:6000], late=0.06)
    assert record.data.size > 5800


@pytest.mark.parametrize(("rate", "error"), [(980, 5e-5), (1020, 5e-5), (1100, 2e-4)])
def test_without_stamps_the_rate_is_measured_through_a_stall(rate, error):
    (record,) = stretches(CountedClock(1000), np.arange(60_000) / rate, stall=(20, 24))
    assert record.fs == pytest.approx(rate, rel=error)
    assert record.offset == pytest.approx(500, abs=0.01)
    assert record.data.size > 58_500


@pytest.mark.parametrize("at", [2300, 30_000, 30_400, 30_990, 54_500])
@pytest.mark.parametrize("lost", [100, 5000])
def test_without_stamps_a_drop_out_is_never_closed_up(at, lost):
    found = stretches(CountedClock(1000), np.delete(TAKEN, np.s_[at : at + lost]))
    assert sum(record.duration for record in found) > 45
    for record in found:
        np.testing.assert_allclose(
            record.offset - 500 + np.arange(record.data.size) / record.fs, record.data[0], atol=0.02
        )


def checked(times, source="iio"):
    return list(at_rate(Block(times, times[None]).split(0.37), 1000, source))


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (TAKEN * 10, "100 Hz, but sensor.rate is 1000 Hz: the bus"),
        (TAKEN / 1.06, "1060 Hz.*a rate of its own"),
        (np.delete(TAKEN, np.s_[::10]), "at 900 Hz"),  # a busy handler drops triggers
        (np.r_[TAKEN, 60 + 2 * TAKEN], "at 500 Hz"),
    ],
)
def test_a_rate_over_5_percent_off_stops_the_logger(times, message):
    with pytest.raises(ValueError, match=message):
        checked(times)


@pytest.mark.parametrize(
    "times",
    [
        TAKEN * 1.04,
        TAKEN / 1.04,
        np.delete(TAKEN, np.s_[700:9000]),
        np.round(TAKEN, 1),
        np.r_[TAKEN + 99, TAKEN],
    ],
    ids=["slow", "fast", "drop-out", "coarse", "restarted"],
)
def test_other_troubles_do_not(times):
    assert sum(len(block.times) for block in checked(times)) == len(times)


@pytest.mark.parametrize(
    ("given", "clock_error", "drifting", "allowed"),
    [
        (None, 0, False, 0.9),
        (0.9, -86400, False, 0.9),
        (None, -86400, False, USUAL_DELAY),
        (None, -0.9, False, USUAL_DELAY),  # a clock that was set from these very reports
        (None, 0.5, True, USUAL_DELAY),
    ],
)
def test_late_fixes_are_allowed_for(monkeypatch, given, clock_error, drifting, allowed):
    monkeypatch.setattr("pyshm.logger.gps._may_drift", lambda: drifting)
    clock = GpsClock(given)
    for second in range(20):
        arrival = second + 0.9 + 2 * (second == 17)
        for repeat in (0, 0.05):
            clock.add(Fix(1.8e9 + second, 50, 5), arrival + repeat, 1.8e9 + arrival + repeat + clock_error)
    assert clock.timing.lead - 1.8e9 == pytest.approx(allowed - 0.9, abs=1e-3)
    assert 2 * clock.timing.error > 0.9 - allowed
