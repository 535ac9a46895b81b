"""A live receiver, through gpsd or straight from its serial port."""

import os
import socket
import termios
import tty
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from pyshm.drives.fixes import Fix, parse_fix
from pyshm.logger.config import GpsConfig
from pyshm.logger.decoding import Lines

_WATCH = b'?WATCH={"enable":true,"json":true};\n'
_CONNECT_SECONDS = 0.5  # samples queue up meanwhile


def open_gps(gps: GpsConfig, cleanup: ExitStack) -> tuple[int, Callable[[bytes], list[Fix]]]:
    if gps.source == "nmea" and gps.device:
        descriptor = _open_port(gps.device, gps.baud, cleanup)
    else:
        connection = cleanup.enter_context(socket.create_connection((gps.host, gps.port), _CONNECT_SECONDS))
        connection.sendall(_WATCH)
        descriptor = connection.fileno()
    lines = Lines()

    def decode(chunk: bytes) -> list[Fix]:
        return [fix for fix in map(parse_fix, lines(chunk).decode(errors="replace").splitlines()) if fix]

    return descriptor, decode


def _open_port(device: Path, baud: int, cleanup: ExitStack) -> int:
    speed = getattr(termios, f"B{baud}", None)
    if speed is None:
        raise ValueError(f"gps.baud is {baud}; use a standard rate, such as 9600 or 115200")
    if device.is_file():
        raise ValueError(
            f"gps.device {device} is a recording, not a receiver; give it to --replay as --track"
        )
    descriptor = os.open(device, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    cleanup.callback(os.close, descriptor)
    if os.isatty(descriptor):
        try:
            tty.setraw(descriptor)
            settings = termios.tcgetattr(descriptor)
            settings[tty.CFLAG] |= termios.CLOCAL | termios.CREAD
            settings[tty.ISPEED] = settings[tty.OSPEED] = speed
            termios.tcsetattr(descriptor, termios.TCSANOW, settings)
        except termios.error as error:
            raise OSError(*error.args) from None
    return descriptor
