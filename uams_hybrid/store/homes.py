"""Where other programs keep their settings and data."""

import os
import sys
from pathlib import Path


def env_path(name: str, default: Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(os.environ.get(name) or default)))


def xdg_config() -> Path:
    """Return the folder in which many command-line programs keep their settings, on every system."""
    return env_path("XDG_CONFIG_HOME", Path.home() / ".config")


def applications() -> Path:
    """Return the folder in which desktop applications keep their settings."""
    if sys.platform == "win32":
        return env_path("APPDATA", Path.home() / "AppData/Roaming")
    return Path.home() / "Library/Application Support" if sys.platform == "darwin" else xdg_config()


def cline_data() -> Path:
    return env_path("CLINE_DATA_DIR", env_path("CLINE_DIR", Path.home() / ".cline") / "data")


def cline_sessions() -> Path:
    return env_path("CLINE_SESSION_DATA_DIR", cline_data() / "sessions")
