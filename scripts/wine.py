"""Run Windows' Python on this checkout, under Wine. See docs/windows.md.

    python scripts/wine.py                          # the tests that need no model
    python scripts/wine.py -m pytest tests/store    # arguments go to Windows' Python

It needs Linux on x86-64 with micromamba, and Debian's wine, wine64 and gcc-mingw-w64-x86-64-win32.
The first run downloads Python and our libraries into `.venv-wine`. Remove that folder to start afresh.
"""

import os
import re
import select
import shutil
import subprocess
import sys
import tempfile

import wine_git
from environment import CHECKOUT, prepared, run

FOLDER = CHECKOUT / ".venv-wine"
PYTHON = FOLDER / "python"
PREFIX = FOLDER / "prefix"
VERSION = "3.11"  # later ones call functions that Wine 8 lacks
COMPILER = "x86_64-w64-mingw32-gcc"
EXTRAS = ("documents", "eval", "dev")
SETTINGS = {
    "WINEPREFIX": str(PREFIX),
    "WINEDEBUG": "-all",
    # With Wine's own C runtime, numpy aborts and a lock that is taken gives the wrong error. The rest keeps
    # Wine from offering to install .NET and a browser, from adding to menus, from waiting in its debugger,
    # and from asking its device drivers at each `stat`, which then takes five times as long.
    "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml,winemenubuilder.exe,winedbg.exe,winedevice.exe=",
    "WINEPATH": ";".join(f"Z:{PYTHON / folder}" for folder in ("", "Scripts", "Library/bin")),
    "LC_ALL": "C.UTF-8",  # how Wine stores the names of files; Windows' code page is then 1252
}
# Libraries that are written in Rust get their random numbers from a function that Wine 8 lacks.
RANDOM_BYTES = """
#include <windows.h>
BOOLEAN WINAPI SystemFunction036(void *, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *to, SIZE_T size) { return SystemFunction036(to, size); }
"""


def wine(*command: object) -> None:
    """Run a Windows program, and end this script if it fails."""
    # Python under Wine takes pipes for its streams, but not files.
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["wine", *map(str, command)], **streams) as process:
        process.stdin.close()
        # A child whose parent was killed while starting it holds the pipe open for ever.
        while (is_ready := select.select([process.stdout], [], [], 1)[0]) or process.poll() is None:
            if is_ready:
                if not (printed := os.read(process.stdout.fileno(), 1 << 16)):
                    break
                sys.stdout.buffer.write(printed)
                sys.stdout.flush()
    if process.returncode:
        sys.exit(process.returncode)


def set_up() -> None:
    if not PYTHON.exists():
        packages = ("--channel", "conda-forge", "--platform", "win-64", f"python={VERSION}")
        run("micromamba", "create", "--quiet", "--yes", "--prefix", PYTHON, *packages)
    run("wine", "wineboot", "--init")
    run("wine", "winecfg", "-v", "win10")
    library = PREFIX / "drive_c/windows/system32/bcryptprimitives.dll"
    if not library.exists():
        (source := FOLDER / "random.c").write_text(RANDOM_BYTES)
        run(COMPILER, "-shared", "-o", library, source, "-ladvapi32")
    run(COMPILER, "-municode", "-o", PYTHON / "Library/bin/git.exe", "scripts/wine_git.c", "-lws2_32")
    # Unlike pip, uv chooses the libraries for another system than the one that it runs on.
    uv = prepared(f"{FOLDER.name}/uv", "uv") / "uv"
    target = (
        f"--target={PYTHON}/Lib/site-packages",
        "--python-platform=windows",
        f"--python-version={VERSION}",
    )
    wanted = ("--requirement=pyproject.toml", *(f"--extra={extra}" for extra in EXTRAS))
    run(uv, "pip", "install", "--quiet", *target, *wanted, "pip", "hatchling", "editables")
    # Windows' own pip makes uams.exe.
    offline = ("--no-index", "--no-deps", "--no-build-isolation")
    wine(PYTHON / "python.exe", "-m", "pip", "install", "--quiet", *offline, "--editable", f"Z:{CHECKOUT}")


def all_tests() -> list[str]:
    """Return the arguments for all test files but those that need a model."""
    files = sorted(CHECKOUT.glob("tests/**/test_*.py"))
    left_out = [file for file in files if re.search(rb"from support_(models|chroma) ", file.read_bytes())]
    return ["-m", "pytest", f"Z:{CHECKOUT}/tests", *(f"--ignore=Z:{file}" for file in left_out)]


def main() -> None:
    if missing := [name for name in ("wine", "micromamba", COMPILER) if not shutil.which(name)]:
        sys.exit(f"this needs {', '.join(missing)} on the PATH; see docs/windows.md")
    os.environ.update(SETTINGS)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if not (PYTHON / "Scripts/uams.exe").exists():
        set_up()
    os.environ.update(wine_git.serve())
    # Git must reach the tests' files, so they are on drive Z. After a failure they stay, to be looked at.
    folder = tempfile.mkdtemp(prefix="wine-")
    os.environ.pop("TMPDIR", None)
    wine("reg", "add", r"HKCU\Environment", "/f", "/v", "TEMP", "/d", f"Z:{folder}".replace("/", "\\"))
    wine(PYTHON / "python.exe", *(sys.argv[1:] or all_tests()))
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
