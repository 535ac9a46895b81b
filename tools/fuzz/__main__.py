"""Fuzzes the model loader and inference under ASan and UBSan. Needs Clang with libFuzzer, and zlib's headers.

python -m tools.fuzz [--seconds 600]
"""

import argparse
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "build" / "fuzz"
SANITIZERS = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    seconds = parser.parse_args().seconds

    corpus, fuzzer = FOLDER / "corpus", FOLDER / "fuzzer"
    corpus.mkdir(parents=True, exist_ok=True)
    for model in (ROOT / "tests").rglob("*.shm"):
        shutil.copy(model, corpus)
    sources = [Path(__file__).with_name("model.c"), *(ROOT / "csrc").glob("*.c")]
    compile_command = ["clang", "-O1", "-g", *SANITIZERS, f"-I{ROOT / 'csrc'}", *map(str, sources)]
    subprocess.run([*compile_command, "-lz", "-lm", "-o", str(fuzzer)], check=True)
    options = [
        f"-max_total_time={seconds}",
        "-timeout=20",
        f"-artifact_prefix={FOLDER}/",
        "-print_final_stats=1",
    ]
    return subprocess.run([str(fuzzer), str(corpus), *options], check=False).returncode


if __name__ == "__main__":
    raise SystemExit(main())
