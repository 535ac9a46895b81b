import numpy as np
import pytest
from scipy import stats

from pyshm.monitoring.paper.clustering import cluster, detection_index, gowda_diday


@pytest.mark.parametrize(
    ("a", "b", "extent", "expected"),
    [((0, 2), (1, 5), 10, 1.3), ((0, 1), (3, 4), 4, 1.25), ((1, 3), (1, 3), 2, 0), ((2, 2), (2, 2), 0, 0)],
)
def test_gowda_diday(a, b, extent, expected):
    a, b = np.array(a, float), np.array(b, float)
    assert gowda_diday(a, b, extent) == pytest.approx(expected)
    assert gowda_diday(b, a, extent) == pytest.approx(expected)


def test_two_groups_are_found_and_dc_is_the_distance_between_their_centres():
    window = np.array([[0, 1], [8, 10], [0.02, 1.02], [8.02, 9.98], [0.01, 1.01]])
    labels, dc = cluster(window[None], np.arange(5)[None, None])
    assert labels[0, 0].tolist() == [0, 1, 0, 1, 0]
    assert dc.item() == pytest.approx(gowda_diday(np.array([0.01, 1.01]), np.array([8.01, 9.99]), 10))


def test_identical_intervals_detect_nothing():
    _, dc = cluster(np.tile([1.0, 2.0], (5, 5, 1)), np.tile(np.arange(5), (5, 1, 1)))
    assert dc.tolist() == [[0]] * 5
    assert detection_index(dc)[1].tolist() == [[0]]


def test_the_boundary_is_student_t_on_the_median_deviation():
    cb, di = detection_index(np.array([1.0, 1.1, 0.9, 1.05, 0.95, 3.0]))
    reach = stats.t.ppf(0.9995, 4) / np.sqrt(5)
    assert cb == pytest.approx([1 + 0.05 * reach, 1.05 + 0.1 * reach])
    assert di == pytest.approx([1.1 - cb[0], (3 - cb[1]) / 1.05])
    assert di[0] < 0 < di[1]
