import numpy as np
import pytest

from pyshm.simulate.two_span import FS, Bridge, Damage, crossings, moving_load, scenario, traffic


@pytest.fixture(scope="module")
def bridge():
    return Bridge()


def bending(bridge, **weather):
    modes = bridge.modes(**weather)
    motion = (modes.deck**2).sum(axis=0)
    return modes.frequencies[motion > 0.2 * motion.max()]


def peak_near(record, frequency):
    power = (abs(np.fft.rfft(record, 2**16)) ** 2).sum(axis=0)
    hertz = np.fft.rfftfreq(2**16, 1 / FS)
    return hertz[np.argmax(power * (abs(hertz / frequency - 1) < 0.08))]


def test_frequencies_are_the_papers(bridge):
    assert np.delete(bending(bridge), 1) == pytest.approx([15.6, 48, 56.5, 98.7, 110], rel=0.01)


def test_one_span_on_points_is_a_simple_beam():
    beam = Bridge(pads=(0, 0), spans=(20,), sensors=(10,))
    euler = np.pi / (2 * 20**2) * np.sqrt(35e9 * 0.6**2 / 12 / 2400)
    assert bending(beam)[0] == pytest.approx(euler, rel=0.01)


def test_warmth_softens_by_the_temperature_law(bridge):
    ratio = bending(bridge, temperature=40) / bending(bridge, temperature=0)
    assert ratio == pytest.approx(np.sqrt(32.5 / 37.5), rel=1e-3)


def test_a_crack_softens_the_modes_that_bend_it(bridge):
    mid_span = 1 - bending(Bridge([scenario(3, 0.9)])) / bending(bridge)
    pier = 1 - bending(Bridge([scenario(6, 0.9)])) / bending(bridge)
    assert mid_span[0] > 10 * abs(mid_span[2])
    assert pier[1] > 5 * abs(pier[0])


def test_a_moving_load_rings_at_the_first_mode(bridge):
    record = moving_load(bridge)
    assert record.shape == (6, 800)
    assert peak_near(record, 15.7) == pytest.approx(bending(bridge)[0], rel=0.005)


def test_the_bridge_rings_down_after_the_truck(bridge):
    site = crossings(bridge, 1, seed=0, temperatures=[20])
    decay = site.records[0][:, round(20 / site.speeds[0] * FS) :]
    assert site.records[0].shape == (6, 2000)
    assert peak_near(decay, 15.7) == pytest.approx(bending(bridge)[0], rel=0.005)
    assert decay[:, :100].std() > 3 * decay[:, -100:].std()


def test_a_seed_fixes_the_records(bridge):
    first, again, other = (crossings(bridge, 2, seed).records for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_traffic_never_dies_down(bridge):
    (record,) = traffic(bridge, 1, seed=0, seconds=20, headway=0.5).records
    assert record.shape == (6, 8000)
    loudness = record.reshape(6, 5, -1).std(axis=(0, 2))
    assert loudness.min() > 0.2 * loudness.max()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"damage": [Damage(21, 2, 0.5)]}, "on the bridge"),
        ({"damage": [Damage(5, 2, 1.0)]}, "loss"),
        ({"pads": (5, 4)}, "3 lengths"),
        ({"sensors": (25,)}, "sensors"),
        ({"spans": (100, 100)}, "at most"),
    ],
)
def test_impossible_bridges_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Bridge(**settings)
