import numpy as np
import pytest

from pyshm import Record
from pyshm.modal.vertical import find_axles


def shaking(offsets, strengths=1.0):
    noise = np.random.default_rng(0).standard_normal((len(offsets), 2000))
    return noise * np.reshape(strengths, (-1, 1)) + np.reshape(offsets, (-1, 1))


@pytest.mark.parametrize(
    ("data", "names", "unit", "used"),
    [
        (shaking([9.8]), None, None, (0,)),
        (shaking([0, 9.8]), None, None, (0, 1)),
        (shaking([0.3, -9.7, 1.0]), "x y z", "m/s^2", (1,)),  # gravity outranks the name
        (shaking([1, 0, 0], 0.1), None, None, (0,)),  # in g
        (shaking([12, 250, -30], 20), None, None, (1,)),  # in counts
        (shaking([0, 0, 9.8, 0, 0, 9.8]), None, None, (2, 5)),
        (shaking([0.9, 0, 0], [3, 1, 1]), "x y z", "m/s^2", (2,)),  # gravity removed, a bias left
        (shaking([0] * 6), "front_x front_y front_z rear_x rear_y rear_z", None, (2, 5)),
        (shaking([0, 0, 0]), "AccZ AccY AccX", None, (0,)),
        (shaking([0, 0, 0], [1, 3, 1]), None, None, (1,)),
        (shaking([0] * 4), None, None, (0, 1, 2, 3)),
        (shaking([20, 0, 0]), "speed front rear", "m/s | m/s^2 | m/s^2", (1, 2)),
    ],
)
def test_axles_and_verticals_are_found(data, names, unit, used):
    assert find_axles(Record(data, 100, names and names.split(), unit)) == used


def test_channels_are_taken_by_name_or_index():
    record = Record(shaking([0, 0, 0]), 100, ["Body", "Front", "Rear"])
    assert find_axles(record, ["rear", 1]) == (2, 1)
    assert find_axles(record, "body") == (0,)
    assert find_axles(record.data, -1) == (2,)


@pytest.mark.parametrize(
    ("channels", "message"), [("roof", "Front"), (2, "no single channel 2"), ([0, 0], "once")]
)
def test_unknown_or_repeated_channels_are_refused(channels, message):
    with pytest.raises(ValueError, match=message):
        find_axles(Record(shaking([0, 0]), 100, ["Front", "Rear"]), channels)
