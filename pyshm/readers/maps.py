"""A map of bridges, from any file: each road's deck once, under a name and a number of its own."""

import cmath
import json
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from pyshm.errors import naming
from pyshm.files import FilePath
from pyshm.readers.bridges import WIDEST, MappedBridge, Point, id_key, name_key
from pyshm.readers.headers import natural_key
from pyshm.readers.inventories import (
    Glossary,
    Tags,
    azimuth_of,
    carries_a_road,
    described,
    is_bridge,
    is_from_osm,
    is_over_a_road,
)
from pyshm.readers.map_files import read_features
from pyshm.record import compact

LENGTH_RANGE = (1.0, 5000.0)  # m

_SHARPEST_JOIN = math.radians(45)  # two carriageways that merge meet more sharply than this
_MOST_EDGES = 32  # of an outline, the longest, that are tried as its direction
_MOST_WAYS = 8  # that are joined where they meet
_MOST_NAMED = 5  # in a warning

log = logging.getLogger("pyshm")


@dataclass(frozen=True)
class _Feature:
    bridge: MappedBridge  # under the name and the number that the map gives it, if any
    tags: Tags
    id: str  # of the feature itself, which may be only its row in some export
    number: int  # in the file
    outline: bool = False

    @property
    def seniority(self) -> tuple[Any, ...]:
        """Ids keep their order from one export to the next, as places in the file may not."""
        return not self.id, natural_key(self.id), self.number


def read_bridges(
    path: FilePath, *, layer: str | None = None, where: Mapping[str, str] | None = None, **fields: str | None
) -> list[MappedBridge]:
    """Each road bridge, under a name of its own. Features that cannot be used are counted in a warning.

    `fields` name those that hold the `id`, `name`, `length`, `spans` or `lorries`. `where` keeps the features
    whose fields have these values.
    """
    skipped: Counter[str] = Counter()
    with naming(path):
        features = _features(Path(path), Glossary(fields), layer, where or {}, skipped)
    ways, roads = [], []
    for one in _without_covered_outlines(features):
        if not (one.bridge.span or is_bridge(one.tags)):
            skipped["it is not tagged as a bridge"] += 1
            roads += [one.bridge] * ("highway" in one.tags and carries_a_road(one.tags) and not one.outline)
        elif not (one.bridge.span or carries_a_road(one.tags)):
            skipped["it carries no road"] += 1
        else:
            ways.append(one)
    decks = []
    for one in _joined(_each_once(ways)):
        if LENGTH_RANGE[0] <= one.bridge.length <= LENGTH_RANGE[1]:
            decks.append(one)
        else:
            skipped["it is not {:g} to {:g} m long; draw the deck alone".format(*LENGTH_RANGE)] += 1

    reasons = "; ".join(f"{count:,} as {reason}" for reason, count in skipped.most_common())
    if not decks:
        remedy = f"skipped {reasons}" if skipped else "give a LineString feature for each"
        raise ValueError(f"{path} holds no bridges: {remedy}")
    if skipped:
        log.warning("%s: read %d bridges, and skipped %s", path, len(decks), reasons)
    if merged := [one.bridge.name or one.id for one in decks if "," in one.tags.get("osmid", "")]:
        log.warning(
            "%s: the line of %s merges several ways, so it may run past the deck; export it unsimplified",
            path,
            ", ".join(merged[:_MOST_NAMED]) + " and others" * (len(merged) > _MOST_NAMED),
        )
    return _over_roads(_named(decks), roads)


def as_geojson(bridges: Sequence[MappedBridge]) -> bytes:
    """What `read_bridges` reads back, a feature to a line. Each field has one type, as a GIS needs."""

    def feature(bridge: MappedBridge) -> str:
        spans = (
            "; ".join(f"{span:g} m" for span in bridge.spans)
            if isinstance(bridge.spans, tuple)
            else bridge.spans
        )
        properties = {
            "id": bridge.id,
            "name": bridge.name,
            "forecast": bridge.forecast,
            "length": round(bridge.length, 2),
            "width": round(bridge.width, 2),
            "spans": spans and str(spans),
            **{name: getattr(bridge, name) for name in ("continuous", "joints", "oneway", "lorries")},
            "road_beneath": bridge.road_beneath,
            "azimuth": None,
            "formerly": bridge.formerly,
        }
        kind, coordinates = ("Point", bridge.line[0]) if bridge.span else ("LineString", bridge.line)
        geometry = {"type": kind, "coordinates": coordinates}
        return json.dumps({"type": "Feature", "properties": properties, "geometry": geometry})

    features = ",\n".join(map(feature, bridges))
    return f'{{"type": "FeatureCollection", "features": [\n{features}\n]}}\n'.encode()


def _features(
    path: Path, glossary: Glossary, layer: str | None, where: Mapping[str, str], skipped: Counter[str]
) -> list[_Feature]:
    features: list[_Feature] = []
    fields: dict[str, Any] = {}
    for number, feature in enumerate(read_features(path, glossary, layer), 1):
        try:
            properties = feature.get("properties") or {} if isinstance(feature, dict) else None
            if not isinstance(properties, dict):
                raise ValueError("it is no GeoJSON feature")
            tags = glossary.tags_of(properties)
            fields |= properties | (tags if properties.keys() & {"tags", "other_tags"} else {})
            if all(id_key(tags.get(compact(name), "")) == id_key(value) for name, value in where.items()):
                features += _parts(feature, tags, described(tags, glossary), number)
            else:
                skipped["its fields do not match --where"] += 1
        except ValueError as error:
            skipped[str(error)] += 1
    glossary.check(fields)
    for name in where:
        Glossary({"where": name}).check(fields)
    return features


def _parts(feature: dict[str, Any], tags: Tags, bridge: MappedBridge, number: int) -> list[_Feature]:
    own = "" if feature.get("id") is None else str(feature["id"])
    identity = tags.get("id") or own or bridge.id
    # Most programs give each feature its row as an id, and then the next export gives it another.
    if own and not own.isdecimal() and (not bridge.id or own == f"way/{bridge.id}"):
        bridge = replace(bridge, id=own)
    if is_from_osm(tags) and identity not in ("", bridge.id):
        bridge = replace(bridge, formerly=(*bridge.formerly, identity) * (not identity.isdecimal()))
    kind, lines = _lines(feature.get("geometry", feature))
    parts = []
    for line in lines:
        outline = kind == "Polygon" or (len(line) > 3 and line[0] == line[-1])
        if kind == "Point":
            deck = _at_point(replace(bridge, line=line), tags)
        elif outline:
            deck = _long_axis(replace(bridge, line=line, oneway=False, span=None))
        else:
            deck = replace(bridge, line=line[::-1] if tags.get("oneway") == "-1" else line, span=None)
        parts.append(_Feature(deck, tags, identity, number, outline))
    return parts


def _at_point(bridge: MappedBridge, tags: Tags) -> MappedBridge:
    if not bridge.span:
        raise ValueError("it is a point with no plain length")
    if bridge.line == ((0, 0),):
        raise ValueError("it has no position")
    if math.isfinite(
        azimuth := azimuth_of(tags)
    ):  # then the angle tells the deck from a road that it crosses
        return replace(bridge, road_beneath=False).laid_along(cmath.rect(1, math.radians(90 - azimuth)))
    beneath = bridge.road_beneath if "roadbeneath" in tags else is_over_a_road(tags, bridge.name)
    return replace(bridge, oneway=False, road_beneath=beneath)


def _lines(geometry: Any) -> tuple[str, list[tuple[Point, ...]]]:
    """The kind of geometry, and the points of each of its parts."""
    try:
        kind, parts = geometry["type"].removeprefix("Multi"), geometry["coordinates"]
        parts = parts if geometry["type"] != kind else [parts]
        rings = [[part] if kind == "Point" else part[0] if kind == "Polygon" else part for part in parts]
        lines = [[(float(x), float(y)) for x, y, *_ in ring] for ring in rings]
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        kind, lines = "", []
    lines = [[at for at, before in zip(line, [None, *line], strict=False) if at != before] for line in lines]
    if min(map(len, lines), default=0) < {"Point": 1, "LineString": 2, "Polygon": 3}.get(kind, math.inf):
        raise ValueError("it is no line, outline or point")
    if not all(
        abs(longitude) <= 180 and abs(latitude) <= 90 for line in lines for longitude, latitude in line
    ):
        raise ValueError("it has no position as longitude, latitude in degrees (EPSG:4326)")
    return kind, list(map(tuple, lines))


def _long_axis(outline: MappedBridge) -> MappedBridge:
    """The line down the middle of an outline, in the direction across which it is narrowest."""
    corners = outline.corners
    edges = np.roll(corners, -1) - corners
    longest = np.sort(np.argsort(-np.abs(edges), kind="stable")[:_MOST_EDGES])
    headings = np.exp(1j * np.angle(edges[longest][edges[longest] != 0]))
    heading = headings[np.ptp((corners / headings[:, None]).imag, axis=1).round(1).argmin()]
    turned = corners / heading
    width = float(np.ptp(turned.imag))
    if width < LENGTH_RANGE[0]:
        raise ValueError("its outline has no width")
    middle = 1j * (turned.imag.min() + width / 2)
    here, onward = turned - middle, np.roll(turned, -1) - middle
    met = (here.imag > 0) != (onward.imag > 0)
    places = here.real[met] - here.imag[met] * (onward - here).real[met] / (onward - here).imag[met]
    line = tuple(outline.point_at((place + middle) * heading) for place in (places.min(), places.max()))
    return replace(outline, line=line, width=min(width, WIDEST))


def _each_once(features: list[_Feature]) -> list[_Feature]:
    """A routing graph has a two-way road once in each direction."""
    kept: dict[Any, _Feature] = {}
    for one in features:
        line = one.bridge.line
        first = kept.setdefault(key := (min(line, line[::-1]), one.bridge.name, one.bridge.id), one)
        if first.bridge.line != line:
            senior = one if first.tags.get("reversed", "").lower() == "true" else first
            kept[key] = replace(senior, bridge=replace(senior.bridge, oneway=False))
    return list(kept.values())


def _without_covered_outlines(features: list[_Feature]) -> list[_Feature]:
    """OpenStreetMap draws a bridge as an outline with its name, and as each way over it, with the road's."""
    kept: list[_Feature | None] = list(features)
    ways = [index for index, one in enumerate(features) if not one.outline and is_bridge(one.tags)]
    middles = np.array([features[index].bridge.middle for index in ways]).reshape(-1, 2)
    for index, one in enumerate(features):
        if not (one.outline and is_bridge(one.tags)):
            continue
        deck = one.bridge
        reach = (deck.length + deck.width) / 1e5  # degrees of latitude
        near = np.flatnonzero(np.abs(middles[:, 1] - deck.line[0][1]) < reach)
        along, beside = deck.locate(middles[near, 1], middles[near, 0])
        for way in near[(along > 0) & (along < deck.length) & (np.abs(beside) < deck.width / 2)]:
            kept[index], over = None, features[ways[way]]
            if (
                deck.name
                and "bridgename" not in over.tags
                and ("highway" in over.tags or not over.bridge.name)
            ):
                tags = {**over.tags, "bridgename": deck.name}
                kept[ways[way]] = replace(over, bridge=replace(over.bridge, name=deck.name), tags=tags)
    return [one for one in kept if one]


End = tuple[int, int]  # a feature's index, and 0 for its first point or -1 for its last


def _joined(features: list[_Feature]) -> Iterator[_Feature]:
    """Ways that run on from one another are one deck, which follows the senior of them."""
    onward = _links(features)
    done: set[int] = set()
    for index in sorted(range(len(features)), key=lambda index: features[index].seniority):
        if index in done:
            continue
        done.add(index)
        bridge = features[index].bridge
        line = list(bridge.line)
        for side in (0, -1):
            line.reverse()
            end = index, side
            while end in onward and onward[end][0] not in done:
                other, meeting = onward[end]
                done.add(other)
                part = features[other].bridge
                line += (part.line[::-1] if meeting else part.line)[1:]
                oneway = bridge.oneway and part.oneway and meeting != side
                bridge = replace(bridge, name=bridge.name or part.name, oneway=oneway)
                others = filter(None, (*bridge.formerly, part.id != bridge.id and part.id, *part.formerly))
                bridge = replace(bridge, formerly=tuple(map(str, others)))
                end = other, -1 - meeting
        yield replace(features[index], bridge=replace(bridge, line=tuple(line)))


def _links(features: list[_Feature]) -> dict[End, End]:
    """For each end of a way, the end that carries it on most nearly straight."""
    meeting = defaultdict(list)
    for index, way in enumerate(features):
        for side in (0, -1) if len(way.bridge.line) > 1 and not way.outline else ():
            meeting[way.bridge.line[side]].append((index, side))

    def heading(end: End) -> complex:
        corners = features[end[0]].bridge.corners
        return complex(corners[-1] - corners[-2] if end[1] else corners[0] - corners[1])

    onward: dict[End, End] = {}
    for ends in meeting.values():
        turns = [
            (abs(cmath.phase(-heading(one) * heading(other).conjugate())), one, other)
            for one, other in combinations(ends[:_MOST_WAYS], 2)
            if _of_one_deck(features[one[0]], features[other[0]])
        ]
        for turn, one, other in sorted(turns):
            if turn < _SHARPEST_JOIN and one not in onward and other not in onward:
                onward |= {one: other, other: one}
    return onward


def _of_one_deck(one: _Feature, other: _Feature) -> bool:
    """A road may change its name on a bridge. Spans that someone drew and named apart stay apart."""
    if "highway" in one.tags and "highway" in other.tags:
        return len({part.tags.get("bridgename") for part in (one, other)} - {None}) < 2
    return (one.bridge.name or one.bridge.id) == (other.bridge.name or other.bridge.id)


def _named(decks: list[_Feature]) -> list[MappedBridge]:
    """Of those that share a name the senior keeps it, and the others add their id or their place.

    A number that is shared goes to none of them as it is, or deleting one would hand its history to another.
    """
    shares = Counter(id_key(deck.bridge.id) for deck in decks if deck.bridge.id)
    taken: set[str] = set()
    named: list[tuple[int, MappedBridge]] = []
    for deck in decks:
        bridge, number = deck.bridge, deck.bridge.id
        name, formerly = bridge.name or number or f"bridge at {bridge.place}", bridge.formerly
        if not bridge.name and (old := deck.id or f"bridge-{deck.number}") != name:
            formerly += (old,)  # as release 0.2.0 called it
        remarks = filter(None, [deck.id != name and deck.id, bridge.place, f"{bridge.place}, {len(named)}"])
        choices = (name, *(f"{name} ({remark})" for remark in remarks))
        name = next(choice for choice in choices if name_key(choice) not in taken)
        taken.add(name_key(name))
        if number and shares[id_key(number)] > 1:
            placed = f"{number} ({bridge.place})"
            number = f"{number} ({name})" if shares[id_key(placed)] else placed
            shares[id_key(number)] = 1
        named.append((deck.number, replace(bridge, name=name, id=number, formerly=formerly)))
    return [bridge for _, bridge in sorted(named, key=lambda pair: pair[0])]


def _over_roads(bridges: list[MappedBridge], roads: list[MappedBridge]) -> list[MappedBridge]:
    """Marks each deck under which a road runs lengthwise, as under a viaduct."""
    if not roads:
        return bridges
    lows, highs = (np.array([extreme(road.line, axis=0) for road in roads]) for extreme in (np.min, np.max))

    def marked(deck: MappedBridge) -> MappedBridge:
        if deck.span or deck.road_beneath:
            return deck
        # Two points a metre apart along the deck, at each of its quarters.
        places = np.add.outer(deck.length * np.array([0.25, 0.5, 0.75]), [0, 1]).ravel()
        corners = np.append(0, np.cumsum(np.abs(np.diff(deck.corners))))
        points = np.array([deck.point_at(place) for place in np.interp(places, corners, deck.corners)])
        reach, covered = deck.width / 2e4, np.zeros(3, bool)  # degrees, and enough of them at any latitude
        near = (lows < points.max(axis=0) + reach) & (highs > points.min(axis=0) - reach)
        for road in (roads[index] for index in np.flatnonzero(near.all(axis=1))):
            along, beside = road.locate(points[:, 1], points[:, 0])
            lengthwise = np.abs(along[1::2] - along[::2]) > math.cos(_SHARPEST_JOIN / 2)
            covered |= (
                lengthwise & ((along > 0) & (along < road.length) & (np.abs(beside) < deck.width / 2))[::2]
            )
        return replace(deck, road_beneath=bool(covered.sum() > 1))

    return list(map(marked, bridges))
