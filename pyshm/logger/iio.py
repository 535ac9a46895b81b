"""A Linux IIO accelerometer, set up through sysfs and read from its character device."""

import os
import re
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshm.logger.config import SensorConfig
from pyshm.logger.decoding import Decoder, Frames, Scans

_BUFFERED_SECONDS = 16  # the kernel holds this much while a slow card is written to
_READS_PER_SECOND = 50
_TIMESTAMP = "in_timestamp"
_TYPE = re.compile(r"(be|le):([su])(\d+)/(8|16|32|64)(?:>>(\d+))?", re.IGNORECASE)


class _Element(NamedTuple):
    """How one channel is stored in a scan."""

    name: str
    storage: np.dtype[Any]
    signed: bool
    bits: int
    shift: int

    def extract(self, scans: NDArray[Any]) -> NDArray[np.int64]:
        spare = 64 - self.bits
        top = scans[self.name].astype(np.uint64) << np.uint64(spare - self.shift)
        return top.view(np.int64) >> spare if self.signed else (top >> np.uint64(spare)).view(np.int64)


def open_iio(sensor: SensorConfig, cleanup: ExitStack) -> tuple[int, Decoder]:
    """Start the capture. An OSError may pass, as when the driver has yet to load; a ValueError will not."""
    device = _find(sensor)
    # Since Linux 5.11 both folders are merged into buffer0.
    merged = (device / "buffer0").is_dir()
    buffer, scan = (device / "buffer0",) * 2 if merged else (device / "buffer", device / "scan_elements")
    names = [f"in_accel_{channel.lower()}" for channel in sensor.channels]
    offered = [path.name.removesuffix("_en") for path in sorted(scan.glob("*_en"))]
    if not set(names) <= set(offered):
        raise ValueError(
            f"{sensor.device} cannot buffer {', '.join(names)}; it offers {', '.join(offered) or 'none'}. "
            "Check sensor.channels, and that the sensor's interrupt is wired and set in its overlay"
        )
    enabled = [name for name in offered if name in names or name == _TIMESTAMP]

    # The device admits one reader, so opening it first leaves another program's capture alone.
    descriptor = os.open(sensor.dev / device.name, os.O_RDONLY | os.O_NONBLOCK)
    cleanup.callback(os.close, descriptor)
    _write(buffer / "enable", 0)
    _write_if_present(device / "current_timestamp_clock", "monotonic")
    for name in ("sampling_frequency", "in_accel_sampling_frequency"):
        _write_if_present(device / name, f"{sensor.rate:g}")
    _choose_trigger(device)
    for name, value in sensor.attributes.items():
        _write(device / name, value)
    for name in sorted(offered, key=lambda name: name in enabled):
        _write(scan / f"{name}_en", int(name in enabled))
    _write(buffer / "length", round(_BUFFERED_SECONDS * sensor.rate))
    _write_if_present(buffer / "watermark", max(1, round(sensor.rate / _READS_PER_SECOND)))
    decoder = _decoder(device, scan, names, enabled)
    _write(buffer / "enable", 1)
    cleanup.callback(_stop, buffer)
    return descriptor, decoder


def _find(sensor: SensorConfig) -> Path:
    names = {device: _read(device / "name", "") for device in sorted(sensor.sysfs.glob("iio:device*"))}
    found = [device for device, name in names.items() if sensor.device in (name, device.name)]
    if len(found) > 1:
        choices = " or ".join(device.name for device in found)
        raise ValueError(f"several sensors are named {sensor.device}; set sensor.device to {choices}")
    if not found:
        present = ", ".join(names.values()) or "none"
        raise FileNotFoundError(
            f"no IIO device is named {sensor.device} in {sensor.sysfs} (present: {present})"
        )
    return found[0]


def _choose_trigger(device: Path) -> None:
    """Where none is set, use the sensor's own data-ready signal."""
    current = device / "trigger" / "current_trigger"
    own = f"{_read(device / 'name', '')}-dev{device.name.removeprefix('iio:device')}"
    if not _read(current, "") and any(_read(name) == own for name in device.parent.glob("trigger*/name")):
        _write_if_present(current, own)


def _decoder(device: Path, scan: Path, names: list[str], enabled: list[str]) -> Decoder:
    in_order = sorted(enabled, key=lambda name: int(_read(scan / f"{name}_index")))
    elements = {name: _element(name, _read(scan / f"{name}_type")) for name in in_order}
    frames = Frames(_layout(list(elements.values())))

    def setting(name: str, kind: str, default: str | None = None) -> float:
        own = device / f"{name}_{kind}"
        return float(_read(own if own.exists() else device / f"in_accel_{kind}", default))

    offsets = np.array([[setting(name, "offset", "0")] for name in names])
    scales = np.array([[setting(name, "scale")] for name in names])

    def decode(chunk: bytes) -> Scans:
        scans = frames(chunk)
        counts = np.array([elements[name].extract(scans) for name in names])
        stamps = elements[_TIMESTAMP].extract(scans) / 1e9 if _TIMESTAMP in elements else None
        return Scans(stamps, ((counts + offsets) * scales).astype(np.float32))

    return decode


def _element(name: str, description: str) -> _Element:
    parts = _TYPE.fullmatch(description)
    if not parts or not 0 < int(parts[3]) <= int(parts[4]) - int(parts[5] or 0):
        raise ValueError(f"{name} has the type {description!r}; only single whole numbers are supported")
    storage = np.dtype(f"{'>' if parts[1].lower() == 'be' else '<'}u{int(parts[4]) // 8}")
    return _Element(name, storage, parts[2].lower() == "s", int(parts[3]), int(parts[5] or 0))


def _layout(elements: list[_Element]) -> np.dtype[Any]:
    """Each element is aligned to its own size, and the scan to its largest, even on 32-bit systems."""
    fields, end = {}, 0
    for element in elements:
        end += -end % element.storage.itemsize
        fields[element.name] = end
        end += element.storage.itemsize
    formats = [element.storage for element in elements]
    size = end + -end % max(storage.itemsize for storage in formats)
    return np.dtype(
        {"names": list(fields), "formats": formats, "offsets": list(fields.values()), "itemsize": size}
    )


def _stop(buffer: Path) -> None:
    with suppress(OSError):  # the sensor may be gone
        _write(buffer / "enable", 0)


def _read(path: Path, default: str | None = None) -> str:
    return default if default is not None and not path.exists() else path.read_text().strip()


def _write(path: Path, value: object) -> None:
    try:
        path.write_text(f"{value}\n")
    except OSError as error:
        allowed = _read(path.with_name(f"{path.name}_available"), "")
        raise OSError(
            f"cannot set {path} to {value}: {error.strerror}{allowed and f'; it takes {allowed}'}"
        ) from None


def _write_if_present(path: Path, value: object) -> None:
    if path.exists():
        _write(path, value)
