"""Fixtures. Every test runs in a throwaway home folder and on real files."""

import os
import signal
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import HealthCheck, settings
from support import Cli, resident_pid, worker_pid
from support_windows import pytest_runtest_call, pytest_runtest_setup, refuse_posix_calls  # noqa: F401

from uams_hybrid import Memory
from uams_hybrid.index import dictionary

# Found before the home folder is replaced, so that the models are downloaded only once.
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
os.environ.setdefault("HF_HOME", str(_CACHE / "huggingface"))
_DICTIONARY = str(dictionary.table_path())  # likewise compiled only once
dictionary.prepare()
# Beside other tests, torch's threads would spend most of their time spinning for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A busy machine must not fail a test.
settings.register_profile("untimed", deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")


def pytest_collection_modifyitems(items):
    """The longest tests go first. At the end they would leave the other cores idle."""
    items.sort(key=lambda item: item.path.stem not in ("test_worker", "test_three_clones", "test_stateful"))


@pytest.fixture(scope="session", autouse=True)
def session_home(tmp_path_factory):
    """Shields the fixtures that outlive one test."""
    with pytest.MonkeyPatch.context() as patch:
        _move_home(patch, tmp_path_factory.mktemp("home"))
        refuse_posix_calls(patch)
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    # `mktemp` would list all earlier tests' folders to find a number.
    folder = Path(mkdtemp(prefix="home", dir=tmp_path_factory.getbasetemp()))
    _move_home(monkeypatch, folder)
    monkeypatch.chdir(folder)
    return folder


def _move_home(patch, folder):
    for name in ("HOME", "USERPROFILE"):
        patch.setenv(name, str(folder))
    patch.setenv("APPDATA", str(folder / "AppData/Roaming"))
    patch.setenv("LOCALAPPDATA", str(folder / "AppData/Local"))
    # These would lead a test back to the settings of whoever runs it.
    for name in list(os.environ):
        is_ours = name.startswith("UAMS_") and not name.startswith("UAMS_TEST_")
        if is_ours or name.startswith(
            (
                "XDG_",
                "CLAUDE_",
                "CODEX_",
                "CURSOR_",
                "GEMINI_",
                "CLINE_",
                "OPENCODE_",
                "COPILOT_",
                "AIDER_",
                "BASIC_",
            )
        ):
            patch.delenv(name)
    patch.setenv("UAMS_DICTIONARY", _DICTIONARY)
    for name in ("COPILOT_HOME", "KIRO_HOME", "DSH_HOME"):
        patch.delenv(name, raising=False)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def root(tmp_path):
    """A new root, under a dot-folder and with a space and Chinese in its path."""
    path = (tmp_path / ".hidden" / "记忆 库").resolve()
    Memory.init(path)
    yield path
    for pid in filter(None, (worker_pid(path), resident_pid(path))):
        if pid != os.getpid():  # some tests listen in a thread
            os.kill(pid, signal.SIGTERM)


@pytest.fixture
def memory(root):
    with Memory.open(root, identity="claude") as opened:
        yield opened


@pytest.fixture
def uams(root):
    """Runs the real command on `root`."""
    return Cli(root)


@pytest.fixture(scope="session")
def shared():
    """The folder of development data beside the checkout, which users of the project do not have."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "kit").is_dir():
        pytest.skip("needs the development data in ../shared, which is not part of the project")
    return folder
