"""The features of a map's file, as GeoJSON has them, whatever its format."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from pyshm.errors import RecordError, refusing_damage, require
from pyshm.readers.headers import split_unit
from pyshm.readers.inventories import Glossary, nbi_point
from pyshm.readers.positions import LATITUDE, LONGITUDE, signed_degrees
from pyshm.readers.sheets import ListedRows, as_sheet, read_cells
from pyshm.readers.source import MAX_SHEET_BYTES, check_bytes
from pyshm.readers.text import decode
from pyshm.readers.text.cells import Row, cell_text, thousands_mark, to_number
from pyshm.readers.text.layout import HEAD_ROWS
from pyshm.record import compact

_GIS_MARKS = b"\0\0\x27\x0a", b"SQLite format 3", b"fgb\x03"  # a shapefile, a GeoPackage, FlatGeobuf
_DEGREES = re.compile(r"CRS:?84|\b(?:4326|4269|4258)$")  # WGS 84; NAD83 and ETRS89 are within 2 m of it
_LAYERS = "bridge|structure|culvert", "^lines$|osm_roads"  # the likeliest first
_POSITIONS = (LONGITUDE, LATITUDE), ("longdd", "latdd"), ("long017", "lat016")
_NUMBERS = "length", "width", "lorries"


def read_features(path: Path, glossary: Glossary, layer: str | None = None) -> list[Any]:
    if path.is_dir() and path.suffix.lower() == ".gdb":
        return _gis_features([str(path.resolve())], layer)
    if path.stat().st_size > MAX_SHEET_BYTES:
        raise RecordError(f"it is over {MAX_SHEET_BYTES // 10**6} MB; keep only your bridges in it")
    content = path.read_bytes()
    if content.startswith(_GIS_MARKS):
        return _gis_features([str(path.resolve())], layer)
    if is_zipfile(path) and (shapefiles := _zipped_shapefiles(path)):
        return _gis_features(shapefiles, layer)
    if b"OSMHeader" in content[:20]:
        raise RecordError("it is OpenStreetMap's PBF; export the bridges as GeoJSON or .osm")
    opening = content[:200].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1]
    if opening == b"<":
        return list(_ways(_osm_elements(content)))
    if opening not in (b"{", b"[") and path.suffix.lower() not in (".json", ".geojson"):
        return list(_rows(path, glossary))
    try:
        document = json.loads(decode(content))
    except (ValueError, RecursionError) as error:
        raise RecordError(f"it is not GeoJSON: {error}") from None
    if not isinstance(document, dict):
        return document if isinstance(document, list) else []
    with refusing_damage():
        if "elements" in document:
            return list(_ways(document["elements"]))
        if not _DEGREES.search((document.get("crs") or {}).get("properties", {}).get("name", "CRS84")):
            return _gis_features([f"GeoJSON:{path.resolve()}"], layer)
    features = document.get("features", [document])
    return features if isinstance(features, list) else []


def _zipped_shapefiles(path: Path) -> list[str]:
    with refusing_damage(), ZipFile(path) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()), what="unpacked, the zip")
        names = [name for name in archive.namelist() if PurePosixPath(name).suffix.lower() == ".shp"]
        shapefiles = [name for name in names if archive.open(name).read(4) == _GIS_MARKS[0]]
    return [f"/vsizip/{{{path.resolve()}}}/{name}" for name in shapefiles]


def _gis_features(sources: list[str], chosen: str | None) -> list[Any]:
    """GDAL turns any coordinate system into longitude and latitude as it writes standard GeoJSON."""
    pyogrio = require("pyogrio", "gis")
    features = []
    with refusing_damage():
        layers = {name: source for source in sources for name, kind in pyogrio.list_layers(source) if kind}
        for name in _chosen_layers(list(layers), chosen):
            meta, _, geometry, columns = pyogrio.raw.read(
                layers[name], name, force_2d=True, datetime_as_string=True
            )
            if not meta["crs"]:
                raise RecordError(
                    "it names no coordinate system; keep its .prj beside it, or assign one in QGIS"
                )
            text = io.BytesIO()
            pyogrio.raw.write(
                text,
                geometry,
                columns,
                meta["fields"],
                driver="GeoJSON",
                geometry_type="Unknown",
                crs=meta["crs"],
                layer_options={"RFC7946": "YES", "COORDINATE_PRECISION": "8"},
            )
            features += json.loads(text.getvalue())["features"]
    return features


def _chosen_layers(names: list[str], chosen: str | None) -> list[str]:
    patterns = [f"^{re.escape(chosen)}$"] if chosen else _LAYERS if len(names) > 1 else [""]
    for pattern in patterns:
        if found := [name for name in names if re.search(pattern, name, re.IGNORECASE)]:
            return found
    raise RecordError(f"its layers are {', '.join(names) or 'none'}; choose one with pyshm bridges --layer")


def _osm_elements(content: bytes) -> list[dict[str, Any]]:
    """As Overpass gives them in JSON."""
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise RecordError(f"it is not valid XML: {error}") from None
    if root.tag != "osm":
        raise RecordError("it is no OpenStreetMap export; save the map as GeoJSON")
    return [
        {
            **element.attrib,
            "type": element.tag,
            "tags": {tag.get("k", ""): tag.get("v") for tag in element.iter("tag")},
            "nodes": [node.get("ref") for node in element.iter("nd")],
            "geometry": [node.attrib for node in element.iter("nd") if "lat" in node.attrib],
        }
        for element in root
    ]


def _ways(elements: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The bridges, and the roads that may run under them."""
    nodes = {element.get("id"): element for element in elements if element["type"] == "node"}
    for way in elements:
        tags = way.get("tags", {})
        if way["type"] == "way" and (tags.keys() & {"highway", "bridge"} or tags.get("man_made") == "bridge"):
            places = way.get("geometry") or [nodes.get(node) for node in way.get("nodes", ())]
            line = [place and (place.get("lon"), place.get("lat")) for place in places]
            geometry = {"type": "LineString", "coordinates": line}
            yield {"id": f"way/{way.get('id')}", "properties": tags, "geometry": geometry}


def _rows(path: Path, glossary: Glossary) -> Iterator[dict[str, Any]]:
    def rank(row: Row) -> int:
        """Of a header in two languages, the row that is understood."""
        keys = [compact(split_unit(str(cell))[0]) for cell in row]
        placed = any(re.fullmatch(latitude, key) for key in keys for _, latitude in _POSITIONS)
        return placed and 1 + len({role.name for role in map(glossary.role_of, keys) if role})

    rows, separator = read_cells(path, rank)
    if header := next((row for row in rows[:HEAD_ROWS] if "LAT_016" in row), None):
        rows = ListedRows(_requoted(row, separator) if len(row) > len(header) else row for row in rows)
    sheet = as_sheet(rows, separator, rank)
    keys = [f"{name} ({unit})" if unit else name for name, unit in zip(sheet.names, sheet.units, strict=True)]
    roles = [role and role.name for role in map(glossary.role_of, map(compact, keys))]
    pairs = ([sheet.find(name) for name in pair] for pair in _POSITIONS)
    place = next(
        (columns for pair in pairs if len(columns := [at for at in pair if at is not None]) == 2), None
    )
    glossary.check(keys)
    if not place:
        raise RecordError("it is not GeoJSON, nor a table with latitude, longitude and length")
    if "length" not in roles:
        raise RecordError(f"no column is a length; name one of {', '.join(keys)} with pyshm bridges --length")
    traffic = sheet.find("adt029")
    units = {at: sheet.unit(at) for at, role in enumerate(roles) if role in _NUMBERS or at == traffic}
    thousands = thousands_mark({cell for at in (*units, *place) for cell in sheet.columns[at]}, separator)
    packed, state = place[0] == sheet.find("long017"), sheet.find("statecode001")
    for row in sheet.rows:
        cells = list(map(cell_text, row))
        for at, unit in units.items():
            cells[at] = cells[at] and f"{to_number(row[at], thousands, unit)}{unit or ''}"
        point: Iterable[float] = [signed_degrees(cells[at]) for at in place]
        if packed:
            east, north = (to_number(row[at], thousands) for at in place)
            point = nbi_point(east, north, "" if state is None else cells[state].removesuffix(".0"))
        geometry = {"type": "Point", "coordinates": list(point)}
        yield {"properties": dict(zip(keys, cells, strict=True)), "geometry": geometry}


def _requoted(row: Row, separator: str) -> Row:
    """The NBI quotes with apostrophes, and does not mark those within a text."""
    cells: list[str] = []
    for cell in row:
        if cells and cells[-1].startswith("'") and not cells[-1][1:].rstrip().endswith("'"):
            cells[-1] += f"{separator} {cell}"
        else:
            cells.append(cell)
    return cells
