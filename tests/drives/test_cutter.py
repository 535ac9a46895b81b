from dataclasses import replace

import numpy as np
import pytest

from pyshm.drives.cutter import Cutter
from pyshm.drives.cutting import find_crossings
from pyshm.drives.gates import Gates
from pyshm.readers.bridges import MappedBridge, metres_per_degree
from pyshm.readers.tracks import Track, play
from pyshm.record import GYROSCOPE
from pyshm.signal.stream import Block, Fix, Timing
from pyshm.simulate.drive import Deck, drive
from tools.evaluate.cut import Tally, on_ordinary_road, track_of
from tools.evaluate.flyovers import accepted

FS = 400.0
TIMES = np.arange(int(40 * FS)) / FS
EAST, NORTH = metres_per_degree(50)
STEADY = 10 * TIMES - 200  # on the deck from 20 s to 23 s


def deck(name="A", left=0.0, **settings):
    return MappedBridge(name, ((5, 50 + left / NORTH), (5 + 30 / EAST, 50 + left / NORTH)), **settings)


def shaking(places=STEADY, bumps=(0, 30)):
    data = 0.05 * np.random.default_rng(0).standard_normal((1, len(TIMES)))
    for bump in bumps:
        since = np.maximum(TIMES - TIMES[np.argmax(places >= bump)], 0)
        data += 3 * np.exp(-since / 0.04) * np.sin(2 * np.pi * 30 * since)
    return data


def cut(
    places=STEADY,
    left=0.0,
    data=None,
    bridges=None,
    samples=slice(None),
    fixes=slice(None),
    clock=1.0,
    block=2000,
    channels=None,
    speeds=1.0,
    **settings,
):
    data = shaking(places) if data is None else data
    lateral = left + 0 * places
    rows = np.column_stack(
        [
            TIMES,
            50 + lateral / NORTH,
            5 + (places + 2) / EAST,
            speeds * np.abs(np.gradient(places + 1j * lateral) * FS),
        ]
    )
    track = Track(rows[:: int(FS)][fixes], dated=False)
    times, data = TIMES[samples] * clock, data[:, samples]
    blocks = [Block(times[at : at + block], data[:, at : at + block]) for at in range(0, len(times), block)]
    return list(
        Cutter(bridges or [deck()], channels, "m/s^2", **settings).run(play(blocks, Timing(0.0), track))
    )


@pytest.mark.parametrize(("sensor", "seconds"), [("axles", 3600), ("body", 1200)])
def test_a_drive_gives_every_crossing_and_no_other(sensor, seconds):
    trip = drive(seconds, 500, sensor=sensor)
    tally = Tally().add(trip, find_crossings([trip.record], track_of(trip), trip.bridges))
    assert tally.crossings > seconds / 60
    assert (tally.missed, tally.invented) == (0, 0)
    assert max(tally.with_joints) < 1 < max(tally.without_joints)


@pytest.mark.parametrize(("radius", "speed", "every"), [(500, 15, 10), (60, 10, 5), (30, 7, 1)])
def test_sparse_and_winding_tracks_give_their_crossings(radius, speed, every):
    trip = drive(6000 / speed, 100, sensor="body", spacing=300, speed=speed, bend_radius=radius)
    tally = Tally().add(trip, find_crossings([trip.record], track_of(trip, every=every), trip.bridges))
    assert tally.crossings > 10
    assert (tally.missed, tally.invented) == (0, 0)
    assert max(tally.with_joints + tally.without_joints) < 12


def test_the_road_may_turn_a_corner_at_the_end_of_the_deck():
    (crossing,) = cut(np.clip(STEADY, -4, 31), left=np.abs(STEADY - np.clip(STEADY, -4, 31)), data=shaking())
    assert (crossing.start, crossing.end) == pytest.approx((20, 23), abs=0.04)


def test_one_axle_is_cut_at_its_own_bumps():
    (crossing,) = cut()
    assert (crossing.direction, crossing.ends) == ("forward", "joints")
    assert (crossing.start, crossing.end, crossing.speed) == pytest.approx((20, 23, 10), abs=0.04)
    assert crossing.track_late == pytest.approx(-0.2, abs=0.04)  # the antenna is 2 m ahead


@pytest.mark.parametrize("wheelbase", [None, 2.7])
def test_two_axles_felt_by_one_sensor_are_cut_to_when_both_are_on(wheelbase):
    pothole = (-7, -4.3)
    (crossing,) = cut(data=shaking(bumps=(*pothole, 0, 2.7, 30, 32.7)), wheelbase=wheelbase)
    assert (crossing.start, crossing.end) == pytest.approx((20.27, 23), abs=0.04)


def test_a_model_cars_axles_are_told_apart_by_its_wheelbase():
    clicks = np.isin(np.arange(len(TIMES)), [8000, 8012, 9200, 9212])
    (crossing,) = cut(data=shaking(bumps=()) + 3 * clicks, wheelbase=0.3)
    assert (crossing.start, crossing.end) == pytest.approx((20.03, 23), abs=0.01)


@pytest.mark.parametrize("block", [7, 100_000])
def test_the_size_of_the_blocks_does_not_matter(block):
    np.testing.assert_array_equal(cut(block=block)[0].record.data, cut()[0].record.data)


def test_without_joints_the_track_places_the_ends():
    (crossing,) = cut(-STEADY, data=shaking(bumps=()), wheelbase=3)
    assert (crossing.direction, crossing.ends) == ("reverse", "gps")
    assert (crossing.start, crossing.end) == pytest.approx((17.35, 20.05), abs=0.02)


def test_the_rate_is_measured():
    (crossing,) = cut(clock=1.02)
    assert crossing.record.fs == pytest.approx(FS / 1.02, rel=1e-5)


STOPPING = np.cumsum(np.interp(TIMES, [0, 17, 21, 24, 28], [10, 10, 0, 0, 10])) / FS - 175
FAINT = 0.92 * shaking(bumps=()) + 0.08 * shaking()
JITTERED = TIMES + np.random.default_rng(1).uniform(-0.2, 0.2, len(TIMES)) / FS


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"places": STOPPING}, "stopped"),
        ({"samples": np.r_[:8500, 8505:16000]}, "a gap of 12.5 ms"),
        ({"samples": np.r_[:8500]}, "a gap"),
        ({"samples": np.r_[:2000]}, "no samples"),
        ({"data": np.clip(shaking(), -0.06, 9)}, "clipped"),
        ({"data": np.clip(shaking(), -0.06, 9), "clock": JITTERED / np.maximum(TIMES, 1e-9)}, "clipped"),
        ({"data": np.where(TIMES == 21, np.nan, shaking())}, "not finite"),
        ({"data": np.zeros((1, len(TIMES)))}, "dead"),
        ({"fixes": np.r_[:15, 30:40]}, "no GPS fix for 16 s"),
        ({"fixes": np.r_[:22]}, "track ends"),
        ({"places": STEADY - 45 * np.isin(TIMES, [16, 17, 18]), "data": shaking()}, "jumps about"),
        ({"data": shaking(bumps=()), "left": 13}, "13 m beside"),
        ({"data": FAINT, "left": 13}, "13 m beside"),
        ({"data": shaking(bumps=()), "left": 0.5 * (STEADY - 13)}, "at a slant"),
        ({"data": shaking(bumps=()), "bridges": [deck(joints=True)]}, "bumps were not found"),
    ],
)
def test_a_rejected_crossing_has_its_reason(settings, reason):
    (crossing,) = cut(**settings)
    assert crossing.record is None
    assert reason in crossing.reason


@pytest.mark.parametrize(
    "settings",
    [
        {"samples": np.r_[:7000, 7005:16000]},
        {"fixes": np.r_[:21, 22:40]},
        {"fixes": np.r_[:25]},
        {"left": 13},
        {"data": FAINT},
        {"fixes": np.r_[:13, 23:40], "places": 1.8 * STEADY},  # lost from far before the deck
        {"data": np.where(TIMES == 19, np.nan, shaking())},
    ],
)
def test_trouble_off_the_deck_costs_no_crossing(settings):
    assert [crossing.ends for crossing in cut(**settings)] == ["joints"]


@pytest.mark.parametrize(
    "settings",
    [
        {"left": 20},
        {"left": STEADY - 15},
        {"places": 3**0.5 * STEADY + 15, "left": STEADY},
        {"places": -STEADY, "bridges": [deck(oneway=True)]},
        {"places": np.minimum(STEADY, -3)},
    ],
    ids=["parallel road", "road underneath", "at 30 degrees", "against the traffic", "parked before it"],
)
def test_other_roads_are_no_crossings(settings):
    assert cut(**settings) == []


def passages(times, places, speeds=np.nan, length=30):
    gates = Gates([MappedBridge("A", ((5, 50), (5 + length / EAST, 50)))])
    for row in np.broadcast(times, 50, 5 + np.divide(places, EAST), speeds):
        gates.add(Fix(*row))
    gates.finish()
    return list(gates.take(np.inf))


def test_a_receiver_may_correct_its_clock_repeat_itself_or_wake_up_far_away():
    seconds = np.arange(40.0)
    (stepped,) = passages(seconds - 18 * (seconds >= 12), 10 * seconds - 200)
    assert (stepped.start, stepped.motion.time_at(-50)) == pytest.approx((2, -3), abs=0.1)
    (once,) = passages(seconds, 10 * seconds - 200, 10)
    (twice,) = passages(seconds.repeat(2), 10 * seconds.repeat(2) - 200, [np.nan, 10] * 40)
    assert twice.motion.length_error == once.motion.length_error
    assert passages([0, 1, 9000, 9001], [-20_000, -20_010, 20_000, 20_010]) == []


def test_a_crawl_that_outlasts_the_samples_in_memory_is_rejected_as_such():
    seconds = np.arange(400.0)
    (crawl,) = passages(seconds, 1.5 * seconds - 100, length=300)
    assert "s in all" in crawl.fault


def roads(crossing):
    """Metres kept before and after the deck."""
    on, off = crossing.deck
    return on * crossing.speed, (crossing.record.duration - off) * crossing.speed


def test_the_road_either_side_is_kept_beside_the_deck():
    (found,) = cut(data=shaking(bumps=(0, 2.7, 30, 32.7)))
    whole = found.crossing
    assert roads(whole) == pytest.approx((80, 80), abs=1)
    assert whole.record.offset + np.array(whole.deck) == pytest.approx((20, 23), abs=0.04)
    assert (whole.length, whole.direction, whole.record.channels) == (pytest.approx(30), "forward", ("z",))


def test_the_road_after_the_deck_waits_for_a_sparse_fix():
    (found,) = cut(2 * STEADY, fixes=np.s_[2::10])
    assert roads(found.crossing) == pytest.approx((80, 80), abs=1)


def waiting(first, last):
    speeds = np.interp(TIMES, [first - 1, first, last, last + 1], [10, 0, 0, 10])
    places = np.cumsum(speeds) / FS
    return places - places[int(20 * FS)]


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({"samples": np.r_[:7000, 7005:16000]}, (25, 80)),
        ({"samples": np.r_[:10400]}, (80, 30)),
        ({"data": np.where(TIMES == 25, np.nan, shaking())}, (80, 20)),
        ({"places": waiting(8, 15)}, (42, 80)),
        ({"places": waiting(27, 39)}, (80, 32)),
    ],
    ids=["gap", "end", "hole", "stop before", "stop after"],
)
def test_a_gap_or_a_stop_costs_only_that_road(settings, kept):
    (found,) = cut(**settings)
    assert roads(found.crossing) == pytest.approx(kept, abs=5)


@pytest.mark.parametrize(("lost", "channels", "before"), [(0, 2, 80), (15, 2, 50), (21, 1, 80)])
def test_the_gyroscope_goes_with_the_road_and_its_gaps_cost_no_crossing(lost, channels, before):
    turning = np.where(lost == TIMES, np.nan, np.sin(TIMES))
    (found,) = cut(data=np.vstack([shaking(), turning]), channels=("az", "gyro_y"))
    assert (found.record.channels, found.record.unit) == (("az",), "m/s^2")
    assert found.crossing.record.channels == ("z", "gyro_y")[:channels]
    assert found.crossing.record.units == ("m/s^2", "rad/s")[:channels]
    assert roads(found.crossing) == pytest.approx((before, 80), abs=1)


def test_bumps_like_the_roads_own_are_no_joints():
    others = [place for place in range(-190, 150, 13) if not -8 < place < 38]
    (found,) = cut(data=shaking(bumps=(0, 30)) + 3 * (shaking(bumps=others) - shaking(bumps=())))
    assert found.ends == "gps"


def test_few_decks_drawn_on_real_road_get_joints(field_data):
    crossings = on_ordinary_road(field_data / "phone-drives", range(100, 105))
    assert len(crossings) > 100
    assert np.mean([crossing.ends == "joints" for crossing in crossings]) <= 0.05
    assert {crossing.crossing.record.channels for crossing in crossings} == {("x", "y", "z", *GYROSCOPE[:3])}


@pytest.mark.parametrize(("places", "direction"), [(STEADY, "eastbound"), (30 - STEADY, "westbound")])
def test_a_point_with_a_length_takes_its_direction_from_the_track(places, direction):
    point = MappedBridge("A", (deck().middle,), span=30)
    (crossing,) = cut(places, data=shaking(), bridges=[point])
    assert (crossing.direction, crossing.ends) == (direction, "joints")
    assert (crossing.start, crossing.end) == pytest.approx((20, 23), abs=0.04)
    assert cut(places, left=25, data=shaking(), bridges=[point]) == []
    assert cut(-20 + 2 * np.sin(TIMES), bridges=[point]) == []  # waiting before it


def test_of_twin_decks_the_nearer_is_crossed():
    twins = [deck("A"), deck("B", left=9)]
    assert [crossing.bridge for crossing in cut(left=6, bridges=twins)] == ["B"]
    twins[1] = replace(twins[1], line=twins[1].line[::-1], oneway=True)
    assert [crossing.bridge for crossing in cut(left=6, bridges=twins)] == ["A"]


def test_a_deck_that_crosses_another_is_not_its_twin():
    over = MappedBridge("B", tuple((5 + 15 / EAST, 50 + side / NORTH) for side in (-15, 15)))
    assert [crossing.bridge for crossing in cut(left=2, bridges=[deck(), over])] == ["A"]


@pytest.mark.parametrize("length", [8, 40])
def test_a_winding_road_under_a_deck_at_30_degrees_is_no_crossing(length):
    trip = drive(300, 20, decks=(Deck("A", length, 6.0),), spacing=150, speed=8, bend_radius=60)
    assert len(trip.crossings) > 5
    assert [accepted(trip.fixes, trip.bridges, angle) for angle in (0, 30)] == [len(trip.crossings), 0]


@pytest.mark.parametrize("speeds", [1.0, np.nan])
def test_a_viaduct_with_a_joint_at_every_pier(speeds):
    viaduct = MappedBridge("viaduct", ((5, 50), (5 + 600 / EAST, 50)))
    places = 20 * TIMES - 100
    bumps = [pier + axle for pier in [*range(0, 601, 20), 20] for axle in (0, 3)]  # one is twice as deep
    (crossing,) = cut(places, data=shaking(places, bumps), bridges=[viaduct], speeds=speeds)
    assert (crossing.start, crossing.end) == pytest.approx((5.15, 35), abs=0.04)


@pytest.mark.parametrize("point", [False, True])
def test_over_a_road_only_the_joints_prove_a_crossing(point):
    bridge = MappedBridge("A", (deck().middle,), span=30) if point else deck()
    bridges = [replace(bridge, road_beneath=True)]
    assert [crossing.ends for crossing in cut(bridges=bridges)] == ["joints"]
    (under,) = cut(data=shaking(bumps=()), bridges=bridges)
    assert under.record is None and "the road beneath" in under.reason
