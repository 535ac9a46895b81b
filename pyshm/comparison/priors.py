"""What is believed of each quantity that a vehicle measures, before any data.

Frequencies are logarithms, so their numbers are shares. Levels are in mm.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import hypot, inf, log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshm._native.history import MAX_TERMS, RULED_OUT
from pyshm.comparison.conditions import SPEED, Columns, columns_of, is_category
from pyshm.dataset.table import Entry
from pyshm.history import terms
from pyshm.history.series import Series, Sizes
from pyshm.modal.gauge import Gauge, Quantity
from pyshm.record import Floats


class Prior(NamedTuple):
    """Pairs are a mean and a standard deviation, and single numbers a standard deviation."""

    sizes: Sizes
    a_degree: tuple[float, float]
    a_degree_of_frost: tuple[float, float]
    frozen: tuple[float, float]  # once the deck is frozen through
    day: float
    spell: float
    season: float  # what is left of it once temperature is allowed for
    speed: float  # for each unit of log speed
    run: float  # another vehicle loads a mode, and feels it or the surface otherwise
    surface: float
    condition: float  # for each standard deviation, or category, of a user's own condition
    resurfacing: tuple[float, float]


_FALL = -log(1 - RULED_OUT)
_ROAD_MODE = Prior(
    Sizes(step=0.1, creep=0.2, slight_fall=0.01, slight_rise=0.02, ruled_out=_FALL),
    a_degree=(-0.001, 0.0007),  # steel loses about 0.05% a degree, and concrete with asphalt up to 0.2%
    a_degree_of_frost=(0.001, 0.002),
    frozen=(0.01, 0.05),  # asphalt, bearings and soil can stiffen a deck by over 10%
    day=0.003,
    spell=0.002,
    season=0.002,
    speed=0.04,
    run=0.007,
    surface=0,
    condition=0.01,
    resurfacing=(-0.015, 0.02),  # 50 mm of new asphalt adds a tenth to a light deck's mass
)
# A MEMS sensor's own clock is good to about 1%, and the notches of a delayed difference drag a broad peak.
_DECK_MODE = _ROAD_MODE._replace(
    sizes=_ROAD_MODE.sizes._replace(slight_rise=0.012),
    day=0,
    spell=0.001,
    speed=0.5,
)
_MODES: dict[Quantity, Prior] = {
    "road mode": _ROAD_MODE,
    "deck mode": _DECK_MODE,
    # Under a fifth of a band, a peak's shape counts as much as its place.
    "mode gap": Prior(
        Sizes(0.03, 0.06, 0.002, 0.002, inf), (0, 0), (0, 0), (0, 0), 0, 0, 0, 0.04, 0.003, 0, 0.01, (0, 0.01)
    ),
}
# Of the false alarms. The gauges of a quantity divide its share among them.
_SHARES: dict[Quantity, float] = {
    "road mode": 0.7,
    "deck mode": 0.2,
    "mode gap": 0.1,
    "drop": 0.2,
    "sag": 0.1,
    "ends": 0.001,
}

LEAST_DROP, DROP_A_METRE = 10.0, 0.5  # mm, and mm for each m of span: "unchanged" rules out the larger


def _prior(gauge: Gauge) -> Prior:
    """A level's is in proportion to the drop that matters there, and to what the seasons put into it."""
    if gauge.quantity in _MODES:
        return _MODES[gauge.quantity]
    size, bias = max(LEAST_DROP, DROP_A_METRE * gauge.span), gauge.bias
    searched = any(not member.number for member in gauge.members)  # a shape that may fit no part
    slight = 0.1 * (size + LEAST_DROP * searched) + bias
    limits = {"drop": (slight, size + bias, size), "sag": (slight, inf, inf), "ends": (inf, inf, inf)}
    return Prior(
        Sizes(2 * size, 4 * size, *limits[gauge.quantity]),
        a_degree=(0, bias / 30),
        a_degree_of_frost=(0, 0),
        frozen=(0, 0),
        day=0.03 * size + bias / 3,
        spell=0.02 * size + bias / 3,
        season=bias / 2 * (gauge.quantity != "ends"),
        speed=0.3 * size,
        run=0.1 * size,
        surface=3 * size,
        condition=0.05 * size,
        resurfacing=(0, 0),
    )


_UNDATED_WEATHER = 0.03  # concrete loses up to 0.2% for each degree, and two outings may be 15 degrees apart
_FROST = 0.15  # the most that frost stiffens a deck
_FREEZING = -7.0, 2.0  # °C of the air, between which a deck freezes through
_HOTTEST = 80  # °C
_FIRST = 30  # passes, which give a condition its usual value and its scale
_MOST_DEVIATIONS = 3  # of a condition, so that one that grows for ever cannot account for a creep


class Circumstances(NamedTuple):
    """Arrays have a value for each of a bridge's passes."""

    days: Floats
    temperatures: Floats
    conditions: Columns
    resurfacings: Sequence[float] = ()
    onset_given: bool = False
    timed: bool = True  # the days show how far apart the passes are
    fresh_from: float = -inf  # the day from which a pass still speaks for the present

    @classmethod
    def of(cls, entries: Sequence[Entry], days: Floats) -> "Circumstances":
        temperatures = np.array([entry.temperature for entry in entries])
        if (abs(temperatures) > _HOTTEST).any():
            raise ValueError("temperature must be in degrees Celsius")
        return cls(days, temperatures, columns_of(entries))


def days_of(entries: Sequence[Entry]) -> Floats:
    """The time of each, in days that never go back. One with no day takes that of the one before it."""
    days = np.array([entry.day.number if entry.day else -inf for entry in entries])
    hours = [entry.time.hour + entry.time.minute / 60 if entry.time else 12 for entry in entries]
    return np.maximum.accumulate(np.maximum(days, days[days > -inf][0]) + np.divide(hours, 24))


def series_of(gauges: Sequence[Gauge], known: Circumstances) -> list[Series]:
    """The gauges must hold only passes that showed them."""
    counts = Counter(gauge.quantity for gauge in gauges)
    # A later gauge must not take back an earlier alarm, so only a closed comparison hands on unused shares.
    total = sum(_SHARES[quantity] for quantity in (counts if known.onset_given else _SHARES))
    return [
        Series(
            known.days[gauge.rows],
            gauge.values,
            gauge.variances,
            known.temperatures[gauge.rows],
            [term for term in _terms(gauge, known) if term.spread][:MAX_TERMS],
            _sizes(gauge, known),
            _SHARES[gauge.quantity] / total * (gauge.share or 1 / counts[gauge.quantity]),
        )
        for gauge in gauges
    ]


def _sizes(gauge: Gauge, known: Circumstances) -> Sizes:
    sizes = _prior(gauge).sizes
    if gauge.quantity not in ("road mode", "deck mode"):
        return sizes
    # One test needs no margin, as a year of them does. But a mode with no clear shape errs more than it says.
    if known.onset_given and gauge.quantity == "road mode" and gauge.bends:
        sizes = sizes._replace(slight_fall=0)
    if np.isnan(known.temperatures[gauge.rows[: None if known.onset_given else _FIRST]]).mean() < 1 / 4:
        return sizes
    return sizes._replace(
        slight_fall=sizes.slight_fall if known.timed else _UNDATED_WEATHER, slight_rise=_FROST
    )


def _terms(gauge: Gauge, known: Circumstances) -> Iterator[terms.Term]:
    prior, measured = _prior(gauge), np.isfinite(known.temperatures[gauge.rows])
    yield from (terms.days(hypot(prior.day, gauge.day_spread)), terms.spells(prior.spell))
    yield from terms.season(prior.season)
    if measured.any():
        yield from terms.thermometer(prior.a_degree, prior.a_degree_of_frost)
        frozen = np.interp(np.nan_to_num(known.temperatures[gauge.rows], nan=inf), _FREEZING, (1, 0))
        yield terms.given(frozen, prior.frozen[1], prior.frozen[0])
    if known.timed and not measured.all():
        yield from terms.calendar(hypot(*prior.a_degree))
    yield terms.given(gauge.log_speeds - gauge.log_speeds[0], prior.speed)
    for day in known.resurfacings:
        yield terms.given(1.0 * (known.days[gauge.rows] >= day), prior.resurfacing[1], prior.resurfacing[0])
    yield from _groups(gauge.surfaces, prior.surface)
    yield from _groups(gauge.runs, prior.run)
    for name, column in known.conditions.items():
        values = column[gauge.rows]
        if is_category(values):
            yield from _groups(values, prior.condition)
        elif name != SPEED and (first := values[np.isfinite(values)][:_FIRST]).size and first.std():
            deviations = np.nan_to_num((values - first.mean()) / first.std())
            yield terms.given(np.clip(deviations, -_MOST_DEVIATIONS, _MOST_DEVIATIONS), prior.condition)


def _groups(labels: NDArray, spread: float) -> Iterator[terms.Term]:
    """An offset for each group but the first, from the first."""
    for label in list(dict.fromkeys(labels.tolist()))[1:]:
        yield terms.given(1.0 * (labels == label), spread)
