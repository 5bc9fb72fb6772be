"""Settings: the user's own config file, a root's `uams.toml`, and the environment."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid.errors import InvalidInputError, StorageError
from uams_hybrid.messages import closest, option
from uams_hybrid.text.decoding import decode

FORMAT_VERSION = 2
DEFAULT_IDENTITY = "user"
PRECISIONS = ("auto", "float32", "bfloat16", "int8")

_PACKAGE = Path(__file__).parent
_DEFAULT_ROOT = ".uams"  # in the home folder
_OF_ENDPOINT = ("embeddings_url", "embeddings_model", "embeddings_token")
_IDENTITY_LENGTH = 64
_MAX_TOML_BYTES = 256 * 1024


class Settings(NamedTuple):
    """Each field is a key of `[index]` or `[semantic]`; the root's file overrides the user's."""

    scan_up_to: int = 20_000
    sweep_seconds: float = 60.0
    model: str = "ibm-granite/granite-embedding-97m-multilingual-r2"
    reranker: str = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
    nli_model: str = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
    query_prefix: str = ""
    passage_prefix: str = ""
    precision: str = "auto"
    exact_up_to: int = 100_000
    wait_seconds: float = 45.0
    idle_seconds: float = 600.0
    embeddings_url: str = ""
    embeddings_model: str = ""
    embeddings_token: str = ""

    @property
    def embedder_name(self) -> str:
        return f"{self.embeddings_model} at {self.embeddings_url}" if self.embeddings_url else self.model


class DecaySettings(NamedTuple):
    """The table `[decay]`, and `[decay.half_lives]` in days. Preferences and current decisions never fade."""

    warm_below: float = 0.5
    cold_below: float = 0.125
    half_lives: Mapping[str, float] = {
        **dict.fromkeys(("conversation", "task", "audit"), 30),
        **dict.fromkeys(("note", "bug"), 90),
        **dict.fromkeys(("build", "deployment"), 180),
        **dict.fromkeys(("architecture", "hardware", "protocol"), 365),
    }


# Every key that some part of the program reads, by its table; "" is the top level.
_KNOWN_KEYS = {
    "": ("format_version", "kit_compatible", "root"),
    "capture": ("enabled", "exclude", "brief_tokens", "prompt_tokens", "resident_seconds"),
    "semantic": (*Settings._fields, "chroma_url", "chroma_token", "chroma_tenant", "chroma_database"),
    "index": Settings._fields,
    "people": ("user_id",),
    "ump": ("semantic",),
    "decay": DecaySettings._fields,
    "server": ("url", "token", "allow_http"),
    "llm": ("url", "model", "api_key_env", "timeout_seconds", "use_for"),
}


class UnknownSetting(NamedTuple):
    message: str
    may_be_a_guard: bool  # it may have been meant to keep something from being stored


class Table(NamedTuple):
    """One table of a config file, whose values are checked as they are read."""

    path: Path
    name: str
    values: Mapping[str, Any]

    @classmethod
    def of(cls, path: Path, tables: Mapping[str, Any], name: str) -> Table:
        values = tables.get(name, {})
        if not isinstance(values, dict):
            raise InvalidInputError(f"{path}: {name} must be a table, written [{name}]")
        return cls(path, name, values)

    def text(self, key: str) -> str | None:
        value = self.values.get(key)
        if value is not None and not isinstance(value, str):
            raise self._wrong(key, "text in quotes")
        return value or None

    def texts(self, key: str) -> list[str]:
        value = self.values.get(key, [])
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
            raise self._wrong(key, 'a list of texts, such as ["a", "b"]')
        return items

    def number(self, key: str, default: float) -> float:
        value = _unquoted(self.values.get(key, default))
        if isinstance(value, bool) or not isinstance(value, int | float) or not value >= 0:
            raise self._wrong(key, "a number, zero or more")
        return value

    def flag(self, key: str, default: bool) -> bool:
        value = _unquoted(self.values.get(key, default))
        if not isinstance(value, bool):
            raise self._wrong(key, "true or false")
        return value

    def _wrong(self, key: str, expected: str) -> InvalidInputError:
        return InvalidInputError(f"{self.path}: {key} in [{self.name}] must be {expected}")


def user_config_path() -> Path:
    return _user_folder("XDG_CONFIG_HOME", "APPDATA", ".config") / "config.toml"


def user_cache_folder() -> Path:
    return _user_folder("XDG_CACHE_HOME", "LOCALAPPDATA", ".cache")


def outbox_folder() -> Path:
    """Return where hooks keep the turns that they could not save yet."""
    return user_cache_folder() / "hooks" / "outbox"


def shipped(in_checkout: str, package: str) -> Path:
    """Return data by its path in a checkout, and the subpackage into which `pyproject.toml` moves it."""
    in_wheel = _PACKAGE / package / Path(in_checkout).name
    return in_wheel if in_wheel.exists() else _PACKAGE.parent / in_checkout


def read_toml(path: Path) -> dict[str, Any]:
    """Return the tables of a TOML file, or none if there is no such file."""
    try:
        with open(path, "rb") as file:
            data = file.read(_MAX_TOML_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error.strerror}; check its permissions") from error
    return parse_toml(data, path)


def parse_toml(data: bytes, path: Path) -> dict[str, Any]:
    """Read settings as people type them. `path` only names the file in a refusal."""
    if len(data) > _MAX_TOML_BYTES:
        raise InvalidInputError(f"{path} is over {_MAX_TOML_BYTES >> 10} KB; keep only settings in it")
    import tomllib

    text = decode(data)[0]
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError):
        try:
            tables = tomllib.loads(_retyped(text))
        except (ValueError, RecursionError) as error:
            is_escape = any(word in str(error) for word in ("hex value", "Unescaped"))
            advice = "put a path with backslashes in 'single quotes'" if is_escape else "mend that line"
            raise InvalidInputError(f"{path} is not valid TOML: {error}; {advice}") from error
    tables = _with_usual_keys(path, tables, depth=2)
    return tables | {
        key: _unquoted(tables[key]) for key in ("format_version", "kit_compatible") if key in tables
    }


def format_version(tables: dict[str, Any], owner: object) -> int:
    """Return the format that a root's settings name, and refuse one that this release cannot read."""
    version = tables.get("format_version", 1)
    if version not in range(1, FORMAT_VERSION + 1):
        raise InvalidInputError(
            f"{owner} has format_version {version!r} and this release reads {FORMAT_VERSION}; "
            "upgrade uams-hybrid"
        )
    return int(version)


def load_settings(*files: tuple[Path, dict[str, Any]]) -> Settings:
    """Merge the tables of `files`, later ones winning."""
    values: dict[str, Any] = {}
    for path, tables in files:
        for name in ("index", "semantic"):
            if isinstance(found := tables.get(name), dict):
                table = Table(path, name, found)
                keys = (key for key in found if key in Settings._fields)
                # A root may be someone else's, and must not name a server to send its text to.
                allowed = (key for key in keys if key not in _OF_ENDPOINT or path == user_config_path())
                values |= {key: _setting(table, key) for key in allowed}
    if model := os.environ.get("UAMS_MODEL"):
        values["model"] = _model_location(model, Path())
    return Settings(**values)


def load_decay_settings(*files: tuple[Path, dict[str, Any]]) -> DecaySettings:
    bounds: dict[str, Any] = {}
    half_lives = dict(DecaySettings().half_lives)
    for path, tables in files:
        table = tables.get("decay", {})
        days = table.get("half_lives", {}) if isinstance(table, dict) else None
        if not isinstance(days, dict):
            raise InvalidInputError(f"{path}: decay and decay.half_lives must be tables")
        days = {key: _unquoted(value) for key, value in days.items()}
        shares = {key: _unquoted(table[key]) for key in ("warm_below", "cold_below") if key in table}
        for key, value in (days | shares).items():
            if not isinstance(value, int | float) or not 0 < value <= (1 if key in shares else float("inf")):
                limit = "at most 1" if key in shares else "in days"
                raise InvalidInputError(f"{path}: {key} must be a number above zero, {limit}")
        bounds |= shares
        half_lives |= days
    return DecaySettings(half_lives=half_lives, **bounds)


def choose_root(named: str | os.PathLike[str] | None, user_config: dict[str, Any]) -> tuple[Path, bool]:
    """Return the root's path, and whether someone named it (if not, the first write may create it)."""
    if named is not None and not os.fspath(named).strip():
        raise InvalidInputError("the root is blank; name a folder or leave out " + option("root"))
    chosen = named or os.environ.get("UAMS_ROOT") or user_config.get("root")
    if chosen is not None and not isinstance(chosen, str | os.PathLike):
        raise InvalidInputError(f"{user_config_path()}: root must be a path in quotes")
    path = os.path.expanduser(chosen) if chosen else Path.home() / _DEFAULT_ROOT
    has_server = "server" in user_config or os.environ.get("UAMS_TOKEN")
    if has_server and not os.path.lexists(path) and Path(path) == Path.home() / _DEFAULT_ROOT:
        chosen = None  # hooks name the default root, though a server's user may never have made it
    # A default root that links to a drive which is not there must not be made anew.
    return Path(os.path.realpath(path)), bool(chosen) or (os.path.islink(path) and not os.path.exists(path))


def choose_identity(named: str | None, default: str = DEFAULT_IDENTITY) -> str:
    """Return who is acting, as typed. Entries and logs record it in lower case."""
    identity = (named if named is not None else os.environ.get("UAMS_AI_IDENTITY") or default).strip()
    sane = all(character.isalnum() or character in " ._-@+:" for character in identity)
    if not (sane and identity[:1].isalnum() and len(identity) <= _IDENTITY_LENGTH):
        raise InvalidInputError(
            f"the AI identity must be a name such as claude or codex: up to {_IDENTITY_LENGTH} letters, "
            "digits, spaces and . _ - @ + :"
        )
    return identity


def unknown_keys(path: Path, tables: Mapping[str, Any]) -> Iterator[UnknownSetting]:
    """Describe each key that nothing reads. One may be a misspelled exclusion, so none is passed over."""
    for name, value in tables.items():
        for table, key in ((name, key) for key in value) if isinstance(value, dict) else [("", name)]:
            # A table's name with a plain value is refused by whoever reads that table.
            if key not in _KNOWN_KEYS.get(table, ()) and (table or key not in _KNOWN_KEYS):
                yield _describe_unknown(path, table, key)


def _user_folder(xdg_variable: str, windows_variable: str, default: str) -> Path:
    base = os.environ.get(windows_variable if sys.platform == "win32" else xdg_variable)
    return (Path(base) if base else Path.home() / default) / "uams"


def _retyped(text: str) -> str:
    """Undo what web pages, word processors and other languages' habits do to TOML."""
    text = re.sub(r"\r\n?", "\n", text).translate(str.maketrans("\xa0\u3000“”＝", '  ""='))
    return re.sub(r"(?im)^([\w -]+= *)(true|false)\b", lambda match: match[1] + match[2].lower(), text)


def _with_usual_keys(path: Path, table: dict[str, Any], depth: int) -> dict[str, Any]:
    """Read `Scan-Up-To` and `scanUpTo` as `scan_up_to`. Deeper keys may be names, and stay as they are."""
    usual: dict[str, Any] = {}
    for key, value in table.items():
        name = key
        if key.replace("-", "_").isidentifier():
            humps = ("_" + b if a.islower() and b.isupper() else b for a, b in pairwise(f" {key}"))
            name = "".join(humps).replace("-", "_").lower()
        if name in usual:
            raise InvalidInputError(f"{path}: {name} is set twice, once as {key}; keep one of them")
        has_settings = isinstance(value, dict) and (depth > 1 or name == "half_lives")
        usual[name] = _with_usual_keys(path, value, depth - 1) if has_settings else value
    return usual


def _unquoted(value: Any) -> Any:
    """Return the number or the truth value that a text spells, and any other value as it is."""
    if not isinstance(value, str):
        return value
    word = value.strip().lower()
    if word.replace(".", "", 1).isdecimal():
        return float(word) if "." in word else int(word)
    return {"true": True, "false": False}.get(word, value)


def _setting(table: Table, key: str) -> object:
    """Return the checked value of a field of `Settings`."""
    if not isinstance(Settings._field_defaults[key], str):
        return table.number(key, 0)
    value = table.text(key) or ""
    if key == "precision" and (value := value.strip().lower()) not in PRECISIONS:
        raise InvalidInputError(f"{table.path}: precision must be one of {', '.join(PRECISIONS)}")
    if key == "embeddings_url" and value and not (is_plain_url(value) and table.text("embeddings_model")):
        raise InvalidInputError(
            f"{table.path}: embeddings_url must look like http://localhost:11434/v1, with no password, "
            "and embeddings_model must name a model of that server"
        )
    if key == "embeddings_token" and not (value.isascii() and value.isprintable()):
        raise InvalidInputError(f"{table.path}: embeddings_token must be one line of ASCII")
    return _model_location(value, table.path.parent) if key in ("model", "reranker", "nli_model") else value


def _model_location(name: str, base: Path) -> str:
    """Return a hub name as it is, and a folder (`/...`, `./...`, `~/...`) as an absolute path."""
    return os.path.abspath(base / os.path.expanduser(name)) if name.startswith((".", "~")) else name


def _describe_unknown(path: Path, table: str, key: str) -> UnknownSetting:
    meant_table = table if table in _KNOWN_KEYS else closest(table, _KNOWN_KEYS) or ""
    homes = {known: home for home in (*reversed(_KNOWN_KEYS), meant_table) for known in _KNOWN_KEYS[home]}
    meant = key if key in homes else closest(key, _KNOWN_KEYS[meant_table]) or closest(key, homes)
    if meant:
        advice = f"write {_key_in(homes[meant], meant)} if you meant that, or remove it"
    else:
        advice = f"remove it, or use one of {', '.join(_KNOWN_KEYS[meant_table])}"
    return UnknownSetting(
        f"{path}: {_key_in(table[:80], key[:80])} is no setting; {advice}",
        "capture" in (meant_table, homes.get(meant or "")),
    )


def _key_in(table: str, key: str) -> str:
    return f"{key} in [{table}]" if table else key


def is_plain_url(url: str) -> bool:
    """Tell whether `url` is HTTP or HTTPS with no login, query or fragment, which could hold a secret."""
    from urllib.parse import urlsplit

    try:
        parts = urlsplit(url)
        is_address = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return is_address and url.isprintable() and set(url).isdisjoint("@?# ")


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
