"""`uams doctor`: what stands between the clients and the memory, and how to mend it. It changes no config."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from shutil import which

from uams_hybrid import config
from uams_hybrid.clients import catalog
from uams_hybrid.clients.catalog import Client, Switch
from uams_hybrid.clients.configs import ConfigFile
from uams_hybrid.clients.installer import is_connected, is_installed
from uams_hybrid.clients.launch import Launch, launch_in, our_program
from uams_hybrid.clients.parts import Part, document_of
from uams_hybrid.errors import InvalidInputError, UamsError
from uams_hybrid.hooks import outbox, state
from uams_hybrid.index.semantic import hub
from uams_hybrid.memory import Memory
from uams_hybrid.result import Progress, Result
from uams_hybrid.sessions import pausing
from uams_hybrid.store.projects import Registry
from uams_hybrid.store.root import Root, unknown_settings
from uams_hybrid.text.terminal import shown_reason

OK, NOTE, PROBLEM = "ok", "note", "problem"

_DAY = 24 * 3600
_FAULT_DAYS = 7
_MOST_SHOWN = 5


class Check(Result):
    name: str  # "root", "projects", "index", "model", "server", "hooks", "outbox", "clients", or a client's
    status: str  # "ok", "note" or "problem"
    message: str
    remedy: str | None = None


class Diagnosis(Result):
    healthy: bool
    checks: tuple[Check, ...]
    warnings: tuple[str, ...] = ()


def diagnose(named_root: str | None, server: str | None, identity: str, progress: Progress) -> Diagnosis:
    try:
        root = Root(named_root)
    except UamsError as error:
        return Diagnosis(False, (_problem("root", error), *_check_outbox()))
    launch = Launch(our_program(), str(root.path), server)
    checks = [_problem("root", InvalidInputError(unknown.message)) for unknown in unknown_settings(root)]
    if server:
        checks.append(_check_server(root, server, identity))
    else:
        checks += [*_check_memory(named_root, root, progress), _check_model(root)]
    present = [client for client in catalog.clients() if client.is_present or is_connected(client)]
    is_default = named_root is None and server is None
    checks += [check for client in present for check in _check_client(client, launch, is_default=is_default)]
    if not present:
        checks.append(Check("clients", NOTE, "none was found", "`uams install --print` shows what to paste"))
    checks += [Check("hooks", NOTE, *notice.split("; ", 1)) for notice in pausing.notices()]
    checks += [*_hook_faults(), *_check_outbox()]
    return Diagnosis(all(check.status != PROBLEM for check in checks), tuple(checks))


def _problem(name: str, error: UamsError) -> Check:
    """Split an error into what is wrong and what to do, which our messages part with a semicolon."""
    message, _, remedy = shown_reason(error.message).partition("; ")
    return Check(name, PROBLEM, message, remedy or None)


def _check_memory(named_root: str | None, root: Root, progress: Progress) -> Iterator[Check]:
    if not (root.exists or root.is_named):
        yield Check("root", NOTE, f"{root.path} does not exist yet", "`uams install` or any write makes it")
        return
    try:
        root.require()
        root.require_writable()
        root.require_authoritative()
        yield Check("root", OK, str(root.path))
    except UamsError as error:
        yield _problem("root", error)
    if not root.exists:
        return
    try:
        with Memory.open(named_root, progress=progress) as memory:
            health = memory.health()
    except UamsError as error:
        yield _problem("index", error)
        return
    yield from list(_missing_projects(root))[-_MOST_SHOWN:]
    if os.name != "nt" and os.stat(root.path).st_mode & 0o077:
        remedy = f'run `uams init --uams-root "{root.path}"`, which closes it to them'
        yield Check("root", NOTE, "other users of this machine can look into it", remedy)
    for issue in health.issues[:_MOST_SHOWN]:
        message, _, remedy = issue.partition("; ")
        yield Check("index", PROBLEM, message, remedy or "mend that file")
    if (more := len(health.issues) - _MOST_SHOWN) > 0:
        yield Check("index", PROBLEM, f"{more} more problems", "`uams health` names them all")
    if health.healthy:
        yield Check("index", OK, f"up to date; memories: {health.entry_count:,}")


def _missing_projects(root: Root) -> Iterator[Check]:
    """Name the projects whose folders are gone. One that was renamed is followed at its next session."""
    registry = Registry(root.path)
    for project in filter(registry.is_from_here, registry.projects):
        if any(project.paths) and not any(map(os.path.isdir, project.paths)):
            remedy = f"if its work goes on without its memories: uams merge-projects {project.project_id} DIR"
            yield Check("projects", NOTE, f"{project.normalized_project_path} is gone", remedy)


def _check_model(root: Root) -> Check:
    """Look for the model without loading or fetching it."""
    model = root.settings.embedder_name
    if not hub.can_embed(root.settings):
        remedy = f"for --semantic, {hub.HOW_TO_INSTALL}"
        return Check("model", NOTE, "the semantic extra is not installed, so search is by keyword", remedy)
    if os.path.isabs(model) and not os.path.isdir(model):
        return Check("model", PROBLEM, f"{model} does not exist", "restore it or configure another model")
    if os.path.isabs(model) or hub.is_ready(root.settings):
        return Check("model", OK, model)
    return Check("model", NOTE, f"{model} is not downloaded yet", "run `uams index --semantic`")


def _check_server(root: Root, url: str, identity: str) -> Check:
    from uams_hybrid.remote.memory import RemoteMemory

    try:
        membership = RemoteMemory(url, root, identity).membership
        status = membership.status()
        here = (
            "goes there" if membership.has(membership.name_of("."), ".") else "stays here until `uams join`"
        )
    except UamsError as error:
        return _problem("server", error)
    message = f"{url}, as {status['user']} with the role {status['role']}. The work in this folder {here}"
    if not root.user_table("server").text("token"):
        remedy = f"put it as token in [server] of {config.user_config_path()}"
        return Check("server", NOTE, f"{message}; but clients may not pass UAMS_TOKEN on", remedy)
    return Check("server", OK, message)


def _check_client(client: Client, ours: Launch, *, is_default: bool) -> Iterator[Check]:
    """Check a client by the command and root that it was given, which need not be those of this run."""
    if not is_connected(client) and _has_plugin(client):
        remedy = f"put {ours.program[0]} on it, or run `uams install --agent {client.name}`"
        missing = Check(client.name, PROBLEM, "its plugin starts `uams`, which is not on PATH", remedy)
        found = _check_activity(client, "connected by the plugin") if which("uams") else missing
        yield from list(_switched_off(client)) or [found]
        return
    launch = next(filter(None, map(_launch_of, client.parts)), ours)
    # The default root is left unnamed, since it may not exist yet and a named one must.
    to_ours = f"run `uams install --agent {client.name}`" if is_default else _install_advice(client, ours)
    if not os.access(launch.program[0], os.X_OK):
        yield Check(client.name, PROBLEM, f"it starts {launch.program[0]}, which is gone", to_ours)
        return
    if launch != ours and not (launch.server or os.path.isdir(launch.root)):
        yield Check(client.name, PROBLEM, f"it uses {launch.root}, which is gone", to_ours)
        return
    again = to_ours if launch == ours else _install_advice(client, launch)
    faults = [fault for part in client.parts if (fault := _check_part(client, part, launch, again))]
    if not is_connected(client) and all(fault.remedy == again for fault in faults):
        yield Check(client.name, NOTE, f"{client.title} is here, but not connected", again)
        return
    faults += _switched_off(client)
    yield from dict.fromkeys(faults) or [_check_activity(client)]
    if (launch.server or launch.root) != (ours.server or ours.root):
        message = f"it uses another memory: {launch.server or launch.root}"
        yield Check(client.name, NOTE, message, f"to share this one, {to_ours}")


def _has_plugin(client: Client) -> bool:
    if isinstance(client.plugin, Path):
        return os.path.isdir(client.plugin)
    return client.plugin is not None and _is_set(client.plugin)


def _launch_of(part: Part) -> Launch | None:
    with suppress(UamsError, RecursionError):
        return launch_in(part.words(ConfigFile(part.path).text))
    return None


def _install_advice(client: Client, launch: Launch) -> str:
    flags = ["--server", launch.server] if launch.server else launch.memory_flags
    return f"run `{launch.line(['uams', 'install', '--agent', client.name, *flags])}`"


def _check_part(client: Client, part: Part, launch: Launch, again: str) -> Check | None:
    try:
        text = ConfigFile(part.path).text
        if part.add(text, {}, launch, part.owner or client.name) == text:
            return None
    except (UamsError, RecursionError) as error:
        return Check(client.name, PROBLEM, f"{part.path}: {error}", f"mend that, then {again}")
    what = {"mcp": "MCP entry", "rules": "rule block"}.get(part.kind, part.kind)
    fault = "has an outdated or incomplete form of" if is_installed(part) else "lacks"
    # Some people would sooner word the rules themselves, or be asked before each call.
    status = NOTE if part.kind in ("rules", "permissions") else PROBLEM
    return Check(client.name, status, f"{part.path} {fault} our {what}", again)


def _is_set(switch: Switch) -> bool:
    with suppress(UamsError, RecursionError):
        return document_of(switch.path, ConfigFile(switch.path).text, {}).get(switch.keys) is switch.value
    return False


def _switched_off(client: Client) -> Iterator[Check]:
    for path, keys, value in filter(_is_set, client.switches):
        setting = f"{'.'.join(map(str, keys))} is {str(value).lower()}"
        yield Check(client.name, PROBLEM, f"{setting} in {path}", "remove that setting")


def _check_activity(client: Client, how: str = "connected") -> Check:
    if all(part.kind != "hooks" for part in client.parts):
        return Check(client.name, OK, how)
    if called := state.last_call(client.name):
        return Check(client.name, OK, f"{how}; its hooks last started a session on {_when(called)}")
    remedy = client.next_step or f"start a new session of {client.title}"
    return Check(client.name, NOTE, f"{how}, but its hooks have not run yet", remedy)


def _hook_faults() -> Iterator[Check]:
    faults = state.faults(time.time() - _FAULT_DAYS * _DAY)
    counts = Counter((agent, message) for _, agent, message in faults)
    latest = {(agent, message): at for at, agent, message in faults}
    for (agent, message), at in sorted(latest.items(), key=lambda item: -item[1])[:_MOST_SHOWN]:
        what, _, remedy = message.partition("; ")
        # A fault is history once a session has started well since, or a day has passed.
        is_past = at < time.time() - _DAY or at + 60 < (state.last_call(agent) or 0)
        yield Check(
            "hooks",
            NOTE if is_past else PROBLEM,
            f"{agent}: {what} ({counts[agent, message]} in {_FAULT_DAYS} days, last on {_when(at)})",
            remedy or "if this recurs, report it with this line",
        )


def _check_outbox() -> Iterator[Check]:
    if count := outbox.count():
        remedy = "the next hook sends them, once the memory can be reached and its settings are in order"
        yield Check("outbox", NOTE, f"captured turns that wait to be saved: {count}", remedy)


def _when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
