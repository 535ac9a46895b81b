"""What a map's or an inventory's fields say of a bridge, whoever named them.

The US National Bridge Inventory's items are those of the FHWA's Recording and Coding Guide, FHWA-PD-96-001.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from pyshm.errors import RecordError
from pyshm.readers.bridges import DEFAULT_WIDTH, WIDEST, MappedBridge, Point
from pyshm.readers.text.cells import cell_text
from pyshm.readers.units import FOOT
from pyshm.record import compact

Tags = dict[str, str]  # by compact name, without blanks

_UNIT = r"(?P<unit>m|ft|feet)?"
_YES_OR_NO = dict.fromkeys(("true", "yes", "1", "t", "y"), True) | dict.fromkeys(
    ("false", "no", "0", "f", "n"), False
)
# The fields that may play each role, the best first.
_ROLES = {
    "name": (r"(?:bridge|structure|asset)name", "name"),
    "id": (
        r"(?:bridge|struc(?:t|ture)?|asset|site)(?:id|no|num|number|ref)\d*|idsiten\w*",
        "id",
        r"(?:osm|full)(?:id|no|number)\d*",
    ),
    "length": (
        rf"(?:deck(?:culverts?)?|total|overall|bridge|structure)(?:length|len){_UNIT}|structurelenmt049",
        rf"(?:length|len|länge){_UNIT}",
        rf"(?:deck|total|bridge|structure)?span{_UNIT}",
    ),
    "spans": (
        rf"(?:spans|span(?:lengths|details|list)){_UNIT}",
        r"(?:(?:number|no|num)?of|num|mainunit)spans?(?:cells)?\d*|spancount",
    ),
    "width": (rf"(?:roadway)?width{_UNIT}|roadwaywidthmt051", rf"(?:deckwidth|widthtotal){_UNIT}"),
    "lorries": (r"lorries|trucks|a?adtt",),
}
_LENGTH_OF_SPAN = re.compile(r"\(\d+\) ?= ?([^;(]*)")  # Ontario's "Total=31 (1)=10;(2)=21;"
_OVER_A_ROAD = re.compile(r"(?i)(?:under|over|\b[uo]'?) ?pass\b|flyover|interchange|subway")

_NBI = (
    "STRUCTURE_NUMBER_008",
    "RECORD_TYPE_005A",
    "FEATURES_DESC_006A",
    "FACILITY_CARRIED_007",
    "SERVICE_ON_042A",
    "SERVICE_UND_042B",
    "MAIN_UNIT_SPANS_045",
    "APPR_SPANS_046",
    "ROADWAY_WIDTH_MT_051",
    "PERCENT_ADT_TRUCK_109",
)
# A shapefile cuts names to ten letters and numbers those that then clash, which leaves only their order.
_NBI_CUT_SHORT = {compact(name[:10]): compact(name) for name in _NBI}
_NBI_AFTER = {"maxspanl": "structurelenmt049", "serviceun": "structurekind043a"}
_NBI_NO_ROAD = {"2", "3", "9"}  # item 42A: a railway, a footway, a building
_NBI_ROAD_BENEATH = {"1", "4", "6", "8"}  # item 42B
_NBI_CONTINUOUS = dict.fromkeys("135", False) | dict.fromkeys("246", True)  # item 43A
_NBI_EAST, _NBI_SOUTH = {"66", "69"}, {"60"}  # state codes: Guam, the Northern Marianas; American Samoa

# OpenStreetMap's keys for what a way is, and the values of `highway` that carry no motor traffic.
_KINDS = {"highway", "railway", "waterway", "building", "landuse", "natural", "barrier", "amenity", "manmade"}
_PATHS = {"footway", "path", "cycleway", "steps", "pedestrian", "bridleway", "corridor"} | {
    "proposed",
    "construction",
    "abandoned",
    "platform",
}
_MERGED = ("highway", "name", "bridge", "oneway")  # osmnx lists the values of the ways that it merges
_OTHER_TAG = re.compile(r'"((?:[^"\\]|\\.)*)"=>"((?:[^"\\]|\\.)*)"')  # as GDAL and QGIS save them


class Role(NamedTuple):
    name: str
    rank: int
    unit: str


class Glossary:
    """Which field plays which role. `named` gives the user's own field for any of the roles."""

    def __init__(self, named: Mapping[str, str | None]) -> None:
        self.named = {role: field for role, field in named.items() if field}
        self.role_of = cache(self._role_of)

    def _role_of(self, key: str) -> Role | None:
        for role, field in self.named.items():
            if re.fullmatch(re.escape(compact(field)) + _UNIT, key):
                return Role(role, 0, "ft" if key.endswith(("ft", "feet")) else "")
        for role, patterns in _ROLES.items():
            for rank, pattern in enumerate(patterns):
                if role not in self.named and (found := re.fullmatch(pattern, key)):
                    return Role(role, rank, found.groupdict().get("unit") or "")
        return None

    def check(self, fields: Iterable[str]) -> None:
        fields = list(dict.fromkeys(fields))
        roles = {role.name for field in fields if (role := self.role_of(compact(field)))}
        for option, field in self.named.items():
            if option not in roles and compact(field) not in map(compact, fields):
                raise RecordError(f"there is no field {field!r} for --{option}; it has {', '.join(fields)}")

    def values(self, tags: Tags) -> dict[str, tuple[str, str]]:
        """For each role, its best field's value and unit."""
        found = [(role, value) for key, value in tags.items() if (role := self.role_of(key))]
        found.sort(key=lambda pair: pair[0].rank)
        values = {role.name: (value, role.unit) for role, value in reversed(found)}
        # One field may be named for two roles.
        return {name: (tags.get(compact(field), ""), "") for name, field in self.named.items()} | values

    def tags_of(self, properties: Mapping[str, Any]) -> Tags:
        """However an export nests, lists, shortens or spells them."""
        fields = list(zip(map(compact, properties), properties.values(), strict=True))
        if "maxspanl" in dict(fields):
            before = ["", *(key for key, _ in fields)]
            fields += [
                (_in_full(key, last), value) for (key, value), last in zip(fields, before, strict=False)
            ]
        flat = dict(fields)
        nested = flat.pop("tags", None)
        if isinstance(nested, str) and nested.startswith("{"):
            with suppress(ValueError):
                nested = json.loads(nested)
        others = _OTHER_TAG.findall(str(flat.pop("othertags", "")))
        flat |= {
            compact(key): value for key, value in (nested.items() if isinstance(nested, dict) else others)
        }
        for key in _MERGED:
            if (values := _listed(flat.get(key))) and isinstance(values, list):
                flat[key] = min(map(str, values), key=lambda value: (value in _PATHS, value))
        tags = {key: text for key, value in flat.items() if (text := _text(value))}
        if "fclass" in tags:  # Geofabrik's shapefiles
            oneway = {"F": "yes", "T": "-1"}.get(tags.get("oneway", ""), "no")
            tags |= {"highway": tags["fclass"], "oneway": oneway}
        return tags


def _in_full(key: str, before: str) -> str:
    return (
        _NBI_AFTER[before]
        if before in _NBI_AFTER and key.startswith("structur")
        else _NBI_CUT_SHORT.get(key, key)
    )


def _text(value: Any) -> str:
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False) if value else ""
    text = "" if value is None else " ".join((value if isinstance(value, str) else cell_text(value)).split())
    if text.endswith(".0") and text[:-2].isdecimal():  # as pandas saves a code or a number among blanks
        return text[:-2]
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == "'" else text


def _listed(value: Any) -> Any:
    """A list, also where a format that has none has spelled it out."""
    if not (isinstance(value, str) and value.startswith("[") and value.endswith("]")):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(value)
    return [one or other for one, other in re.findall(r"'(.*?)'|\"(.*?)\"", value)] or value


def described(tags: Tags, glossary: Glossary) -> MappedBridge:
    """All but its line. `span` is the length that it states, and a blank name or id is not known."""
    if tags.get("recordtype005a", "1") != "1":
        raise ValueError("it is the record of a route under a bridge")
    if tags.get("serviceon042a") in _NBI_NO_ROAD:
        raise ValueError("it carries no road")
    joints = tags.get("joints", "").lower()
    if joints and joints not in _YES_OR_NO:
        raise ValueError("its joints are neither true nor false")
    values = glossary.values(tags)
    name, number, length, spans, width, lorries = (values.get(role, ("", "")) for role in _ROLES)
    implied = tags.get("highway") == "motorway" or tags.get("junction") == "roundabout"
    oneway = tags.get("oneway", "yes" * implied).lower()
    layout, approaches = _spans(*spans, backwards=oneway == "-1"), _number(tags.get("apprspans046", "0"))
    continuous = _NBI_CONTINUOUS.get(tags.get("structurekind043a", ""))
    if approaches > 0 and isinstance(layout, int) and "spans" not in glossary.named:
        layout, continuous = layout + int(approaches), None
    traffic = _number(tags.get("adt029", "")) * _number(tags.get("percentadttruck109", "").rstrip("% ")) / 100
    former = _listed(tags.get("formerly", []))
    return MappedBridge(
        name[0] or _other_name(tags),
        (),
        metres if 0 < (metres := _metres(*width)) <= WIDEST else DEFAULT_WIDTH,
        _YES_OR_NO.get(joints),
        oneway == "-1" or _YES_OR_NO.get(oneway, False),
        metres if (metres := _metres(*length)) > 0 else None,
        layout,
        _YES_OR_NO.get(tags.get("continuous", "").lower(), continuous),
        number[0],
        tuple(map(str, former if isinstance(former, list) else [former])),
        next((count for count in (_number(lorries[0]), traffic) if count >= 0), None),
        _YES_OR_NO.get(tags.get("roadbeneath", "").lower(), False),
    )


def _other_name(tags: Tags) -> str:
    roads = " over ".join(filter(None, map(tags.get, ("facilitycarried007", "featuresdesc006a"))))
    own = (tags.get(key, "") for key in ("structure", "bridge") if not is_from_osm(tags))
    return roads or next((name for name in own if name and name.lower() not in _YES_OR_NO), "")


def is_over_a_road(tags: Tags, name: str) -> bool:
    """By the NBI's code for what lies under it or, as in Ontario's inventory, by its name."""
    if "serviceund042b" in tags:
        return tags["serviceund042b"] in _NBI_ROAD_BENEATH
    return bool(_OVER_A_ROAD.search(name))


def azimuth_of(tags: Tags) -> float:
    """Degrees clockwise from north; NaN if it is not given."""
    return _number(tags.get("azimuth", ""))


def nbi_point(longitude: float, latitude: float, state: str) -> Point:
    """Items 17 and 16 pack degrees, minutes and hundredths of a second, and have no sign."""

    def degrees(packed: float) -> float:
        whole, rest = divmod(abs(packed), 1e6)
        minutes, hundredths = divmod(rest, 1e4)
        return (
            whole + minutes / 60 + hundredths / 360_000
            if whole and minutes < 60 and hundredths <= 6000
            else math.nan
        )

    east, north = 1 if state in _NBI_EAST else -1, -1 if state in _NBI_SOUTH else 1
    return east * degrees(longitude), north * degrees(latitude)


def _number(text: str) -> float:
    """NaN for anything but a plain number, and for "1,200", whose comma could mean two things."""
    plain = re.fullmatch(r"\d{1,15}(?:\.\d*|,(?!\d{3}(?!\d))\d+)?", text)
    return float(text.replace(",", ".")) if plain else math.nan


def _metres(text: str, unit: str = "") -> float:
    digits, own = re.fullmatch(r"(.*?) ?(m|ft|feet|'|)", text.lower()).groups()  # type: ignore[union-attr]
    return _number(digits) * (1 if (own or unit) in ("", "m") else FOOT)


def _spans(text: str, unit: str, backwards: bool) -> tuple[float, ...] | int | None:
    """A bare whole number is their count, unless its field has a unit. An unreadable length is NaN."""
    if (count := re.fullmatch(r"(\d{1,9})|", text)) and not (unit and text):
        return int(count[1] or 0) or None
    separator = "[;+/]" if re.search("[;+/]", text) else ","
    items = _LENGTH_OF_SPAN.findall(text) or re.split(separator, text.strip("[]();"))
    return tuple(_metres(item.strip(" '\""), unit) for item in items[:: -1 if backwards else 1])


def is_from_osm(tags: Tags) -> bool:
    """An inventory may have a column for the highway or the waterway too, but fills it with names."""
    return any(re.fullmatch(r"[a-z][a-z_;\d]*", tags[key]) for key in tags.keys() & _KINDS)


def is_bridge(tags: Tags) -> bool:
    """Whatever does not say that it is something else."""
    if "bridge" in tags:
        return tags["bridge"].lower() not in ("no", "f", "false")
    return tags.get("manmade") == "bridge" or not is_from_osm(tags)


def carries_a_road(tags: Tags) -> bool:
    if "highway" in tags:
        return tags["highway"] not in _PATHS
    return not is_from_osm(tags) or (
        tags.get("manmade") == "bridge" and not tags.keys() & {"railway", "waterway"}
    )
