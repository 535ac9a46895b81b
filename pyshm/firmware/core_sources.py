"""The files of the C core that a kind of model needs."""

import re
from collections.abc import Iterable
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
CORE = (
    _PACKAGE / "csrc" if (_PACKAGE / "csrc").is_dir() else _PACKAGE.parent / "csrc"
)  # installed, or a checkout

_REFERENCE = re.compile(rb'^#(?:include|define SHM_KERNELS) "(shm\w*)\.h"', re.MULTILINE)


def core_sources(kinds: Iterable[str]) -> dict[str, bytes]:
    """Follows the includes from `shm_KIND.c`. Each header brings the source file of the same name."""
    sources: dict[str, bytes] = {}
    waiting = ["shm_status.c", *(f"shm_{kind}.c" for kind in kinds)]
    while waiting:
        name = waiting.pop()
        if name in sources:
            continue
        sources[name] = (CORE / name).read_bytes()
        for stem in map(bytes.decode, _REFERENCE.findall(sources[name])):
            waiting.append(f"{stem}.h")
            if (CORE / f"{stem}.c").exists():
                waiting.append(f"{stem}.c")
    return dict(sorted(sources.items()))
