"""pyshm bridges INVENTORY -o FILE.geojson"""

import argparse
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import get_args

from pyshm.cli.common import Exit, add_json_option, complain, given, print_json
from pyshm.files import numbered, require_distinct, write_atomically
from pyshm.modal.layout import MOST_SPANS, SpanLayout
from pyshm.readers.bridges import Forecast, MappedBridge, id_key
from pyshm.readers.maps import as_geojson, read_bridges

_FIELDS = {
    "id": "the structure number",
    "name": "the bridge's name",
    "length": "the length of a deck that is a point, in metres unless the field's name ends in ft",
    "spans": "the spans' lengths, or their count",
    "lorries": "the lorries a day",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inventory", metavar="INVENTORY", help="a table, a GIS file or an OpenStreetMap export")
    add("-o", "--output", required=True, type=_map, metavar="FILE.geojson", help="the map to write")
    for name, meaning in _FIELDS.items():
        add(f"--{name}", metavar="FIELD", help=f"the field that holds {meaning}")
    add("--layer", metavar="NAME", help="the layer to read, where a file has several")
    kept = "keep only these, such as one county's"
    add("--where", action="append", default=[], type=_condition, metavar="FIELD=VALUE", help=kept)
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    output: Path = args.output
    require_distinct([output], [args.inventory])
    found = read_bridges(args.inventory, layer=args.layer, where=dict(args.where), **given(args, *_FIELDS))
    bridges = list(map(_with_usable_spans, found))
    if odd := [one.name for one, read in zip(bridges, found, strict=True) if one is not read]:
        complain(f"the spans do not fit the deck, and are left out, on {len(odd):,} such as {odd[0]!r}")
    earlier: list[MappedBridge] = []
    with suppress(FileNotFoundError, ValueError):
        earlier = read_bridges(output)
    bridges = _pinned(bridges, earlier)
    content = as_geojson(bridges)
    if output.exists() and (old := output.read_bytes()) != content:  # it may hold a day's work in a GIS
        kept = next(path for path in numbered(output.with_stem(f"{output.stem}_old")) if not path.exists())
        write_atomically(kept, old, overwrite=False)
        complain(f"{output} was different, and is kept as {kept}")
    write_atomically(output, content)

    if args.json:
        for bridge in bridges:
            facts = {name: getattr(bridge, name) for name in ("forecast", "length", "spans", "lorries")}
            print_json({"bridge": bridge.name, "bridge_id": bridge.id, **facts})
        return Exit.FINE
    counts = Counter(bridge.forecast for bridge in bridges)
    print(f"{len(bridges):,} bridges are in {output}. A van can hope to see:")
    for forecast in get_args(Forecast):
        print(f"{counts[forecast]:7,}  {forecast}" + "; these need a fixed sensor" * (forecast == "nothing"))
    if points := [bridge for bridge in bridges if bridge.span]:
        print(f"{len(points):,} are points. Check in a GIS that each lies at the middle of its deck.")
    if over := sum(bridge.road_beneath for bridge in points):
        print(
            f"{over:,} of them are over a road, and count only where joints are felt. Give each its azimuth."
        )
    return Exit.FINE


def _with_usable_spans(bridge: MappedBridge) -> MappedBridge:
    try:
        SpanLayout.of(bridge.spans, bridge.continuous).on(bridge.length)
    except ValueError:
        count = len(bridge.spans) if isinstance(bridge.spans, tuple) else 0
        return replace(bridge, spans=count if 1 < count <= MOST_SPANS else None)
    return bridge


def _pinned(bridges: Sequence[MappedBridge], earlier: Sequence[MappedBridge]) -> list[MappedBridge]:
    """Each has a number and every name that it has had, so that no edit of the map costs it its history."""
    holders = {old: id_key(bridge.id) for bridge in earlier if bridge.id for old in bridge.formerly}
    names = {id_key(bridge.id): bridge.formerly for bridge in earlier if bridge.id}
    numbers = {bridge.name: bridge.id for bridge in earlier}
    places = Counter(bridge.place for bridge in bridges if not bridge.id)
    pinned = []
    for bridge in bridges:
        place = f"at {bridge.place}" + f" ({bridge.name})" * (places[bridge.place] > 1)
        number = bridge.id or numbers.get(bridge.name) or place
        key = id_key(number)
        formerly = dict.fromkeys((*names.get(key, ()), *bridge.formerly, bridge.name))
        own = tuple(old for old in formerly if holders.get(old, key) == key)
        pinned.append(replace(bridge, id=number, formerly=own))
    return pinned


def _map(text: str) -> Path:
    if Path(text).suffix.lower() not in (".geojson", ".json"):
        raise argparse.ArgumentTypeError(f"the map's name must end in .geojson, unlike {text}")
    return Path(text)


def _condition(text: str) -> tuple[str, str]:
    field, equals, value = text.partition("=")
    if not (field and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not FIELD=VALUE")
    return field, value
