"""Cases that are seldom met, each of which would go wrong without a rule of its own."""

from dataclasses import replace

import pyshm
from pyshm.simulate import LAB, field, passes
from tests.comparison.test_parts import CREEK, changed, made
from tests.comparison.test_years import crossings, line, save


def test_a_logger_that_is_set_to_another_unit_moves_no_support():
    def in_g(one):
        return replace(one, record=pyshm.Record(one.record.data / 9.81, 50, one.record.channels))

    for settlement, parts in (0, []), (0.015, ["pier 1"]):
        recent = map(in_g, made(settlement=settlement))
        assert changed(pyshm.compare(made(100, 0, first_day=0), recent, spans=CREEK.spans)) == parts


def test_one_odd_day_is_no_alarm():
    recent = made(24, 2, a_day=24, settlement=0.03)
    result = pyshm.compare(made(100, 0, first_day=0), recent, spans=CREEK.spans)
    assert (result.status, "one day may be odd" in result.reason) == ("inconclusive", True)


def test_a_second_lane_that_is_driven_beside_the_first_can_clear_the_supports(tmp_path):
    other = replace(field.CREEK, surface=77)
    lanes = crossings(20, 35, field.CREEK), crossings(20, 35, other)
    both = [lanes[number % 2][number] for number in range(60)]
    folder = save(tmp_path / "van", crossings(0, 20, field.CREEK), both, crossings(35, 80, other))
    assert line(folder, 79).supports == "unchanged"


def test_a_sensor_on_one_axle_may_be_put_back_upside_down():
    recent = [x * [[1], [-1]] for x in passes(LAB, 30, 1).records]
    assert pyshm.compare(passes(LAB, 50, 0).records, recent, LAB.fs).status == "unchanged"


def test_another_logger_whose_rate_is_misstated_is_no_alarm():
    baseline = [pyshm.Record(x, LAB.fs) for x in passes(LAB, 50, 0).records]
    recent = [pyshm.Record(x, 0.94 * LAB.fs) for x in passes(LAB, 30, 1).records]
    assert pyshm.compare(baseline, recent).status == "inconclusive"
