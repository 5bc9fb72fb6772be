"""Fuzz the package's own parsers with atheris, one after the other, on one core.

    pip install atheris
    python eval/fuzz.py SECONDS [TARGET...]

Each target gets that many seconds of CPU time. Each distinct fault is printed with its shortest input.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import redirect_stderr
from pathlib import Path

import atheris

with redirect_stderr(io.StringIO()), atheris.instrument_imports(include=["uams_hybrid"]):
    from fuzz_targets import TARGETS, scratch

    from uams_hybrid.errors import UamsError
    from uams_hybrid.text.dates import (
        english,  # noqa: F401
        spelled,  # noqa: F401
    )

# What coverage alone would hardly find.
WORDS = [
    *(
        "---\n",
        "\r\n",
        "\ufeff",
        "\u2028",
        "\x85",
        "\u3000",
        "\\u0000",
        "\\ud800",
        "1e999",
        "9" * 20,
        "²",
        "../",
    ),
    *("0001-01-01", "9999-12-31", "T23:59:59-23:00", "null", "true", "[]", "{}", '""', "NaN", "\\n", "中"),
]


def fuzz(name, seconds, folder):
    function, seeds = TARGETS[name]
    corpus, words = Path(folder, "corpus"), Path(folder, "words")
    corpus.mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    words.write_text("".join('"' + "".join(f"\\x{b:02x}" for b in word.encode()) + '"\n' for word in WORDS))
    faults, count, end = {}, 0, time.process_time() + seconds

    def run(data):
        nonlocal count
        count += 1
        try:
            function(data)
        except UamsError:
            pass
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [frame for frame in frames if "uams_hybrid" in frame.filename or frame.name == name][-1]
            place = f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}"
            faults[place] = min(faults.get(place, data), data, key=len)
        if time.process_time() > end:
            print(f"{name}: {count:,} inputs, {len(faults)} faults")
            print("".join(f"  {place}: {data!r}\n" for place, data in faults.items()), end="", flush=True)
            scratch().cleanup()
            os._exit(bool(faults))

    atheris.Setup([name, str(corpus), f"-dict={words}", "-max_len=2000", "-timeout=60"], run)
    atheris.Fuzz()


def main(seconds, *names):
    if folder := os.environ.get("FUZZ_FOLDER"):
        fuzz(names[0], float(seconds), folder)
    failed = False
    for name in names or TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            home = dict.fromkeys(("FUZZ_FOLDER", "HOME", "XDG_CONFIG_HOME"), folder)
            command = [sys.executable, os.path.abspath(__file__), seconds, name]
            done = subprocess.run(command, env=os.environ | home, cwd=folder, capture_output=True, text=True)
        print(done.stdout or f"{name} crashed: {done.stderr[-3000:]}", end="", flush=True)
        failed |= bool(done.returncode)
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
