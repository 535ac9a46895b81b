import json

import numpy as np
import pytest

from pyshm.drives.bridges import Bridge, read_bridges

LINE = [[10.0, 60.0], [10.0, 60.0009]]


def feature(coordinates=LINE, kind="LineString", **properties):
    return {
        "type": "Feature",
        "properties": properties,
        "geometry": {"type": kind, "coordinates": coordinates},
    }


def read(tmp_path, *features):
    (tmp_path / "b.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return read_bridges(tmp_path / "b.geojson")


def test_lengths_are_on_the_ellipsoid():
    # At 60°, a degree is 111,412 m northward and 55,800 m eastward.
    assert Bridge("north", ((10, 60), (10, 60.001))).length == pytest.approx(111.412, abs=0.002)
    assert Bridge("date line", ((179.9995, 60), (-179.9995, 60))).length == pytest.approx(55.8, abs=0.002)


def test_places_follow_a_bent_deck_and_run_on_past_its_ends():
    bent = Bridge("bent", ((10, 60), (10, 60.001), (10.001, 60.001)))
    along, left = bent.locate(np.array([59.9999, 60.0011]), np.array([10.0001, 10.002]))
    np.testing.assert_allclose(along, [-11.14, 223.01], atol=0.01)
    np.testing.assert_allclose(left, [-5.58, 11.14], atol=0.01)


def test_properties_as_map_editors_save_them(tmp_path):
    with_heights = [[[*point, 12.0] for point in [LINE[0], *LINE]]]
    first, second = read(
        tmp_path,
        feature(with_heights, "MultiLineString", Name=" A ", width="7,5 m", oneway="yes", joints=False),
        feature(name=None),
    )
    assert first == Bridge("A", tuple(map(tuple, LINE)), 7.5, joints=False, oneway=True)
    assert (second.name, second.joints) == ("bridge-2", None)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ([], "no bridges"),
        ([feature(LINE[0], "Point")], "feature 1: a bridge must be a LineString"),
        ([feature([[500000, 6650000], [500020, 6650000]])], "degrees"),
        ([feature([[10, 60], [11, 60]])], "draw the deck alone"),
        ([feature(name="A"), feature(name="A")], "2 bridges are named 'A'"),
        ([feature(joints="maybe")], "true or false"),
        ([feature(width="wide")], "in metres"),
        ([3], "no GeoJSON feature"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, features, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, *features)
