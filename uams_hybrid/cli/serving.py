"""Commands for a team's server: running it, saying who may use it, and which projects go there."""

from __future__ import annotations

import json
from contextlib import suppress
from socket import socket

import click

from uams_hybrid import config
from uams_hybrid.cli.invocation import Fields, Invocation, warn
from uams_hybrid.cli.parsing import FOLDER, Choice, command, group, help_text
from uams_hybrid.cli.text import moment
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.grants import ADMIN, ROLES, WRITE
from uams_hybrid.remote.memory import RemoteMemory
from uams_hybrid.store.root import Root

_LOOPBACK = "127.0.0.1"
_PAGE_HOURS = 12
_PAGE_PORTS = range(8268, 8278)
_folder_option = click.option(
    "--project-path", type=FOLDER, metavar="DIR", default=".", help="Any folder of it. Default: this one."
)


@command("serve")
@click.option(
    "--host", default=_LOOPBACK, metavar="ADDRESS", show_default=True, help="The address to listen on."
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8267, metavar="N", show_default=True, help="0: any."
)
@click.option(
    "--allow-host", "hosts", metavar="NAME", multiple=True, help="A name that clients use for it; repeatable."
)
@click.option(
    "--rate",
    type=click.FloatRange(0.01),
    default=50,
    metavar="N",
    show_default=True,
    help="Requests a second, per token.",
)
def serve(invocation: Invocation, host: str, port: int, hosts: tuple[str, ...], rate: float) -> None:
    """Serve this root to a team: the API, MCP, UMP and the web page.

    \b
      uams token create --user ann
      uams serve
    """
    with invocation.memory() as memory:
        from uams_hybrid.remote.address import is_loopback
        from uams_hybrid.server import app, gate, service

        limits = gate.Limits(gate.host_names(host, hosts), rate)
        listener, url = app.listen(host, port)
        running = service.Service(memory)
        if not is_loopback(host):
            warn("this is plain HTTP on the network; put a proxy with TLS in front of it")
        if not running.tokens.list().count:
            warn("there is no token yet, so nobody can use it; run: uams token create --user NAME")
        _announce(invocation, url, f"Serving {memory.root} at {url}")
        app.run(running, limits, listener)


@command("ui")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help="Default: 8268, or the next that is free."
)
@click.option("--no-open", is_flag=True, help="Only print the address.")
def ui(invocation: Invocation, port: int | None, no_open: bool) -> None:
    """See, correct and review the memory in your browser.

    \b
      uams ui
    """
    with invocation.memory() as memory:
        from uams_hybrid.server import app, gate, service

        listener, url = _usual_address() if port is None else app.listen(_LOOPBACK, port)
        running = service.Service(memory)
        # A browser sends the fragment to no server, so the token stays out of logs.
        url += f"/#token={running.tokens.lend(app.login_name(), ADMIN, _PAGE_HOURS / 24)}"
        _announce(invocation, url, f"Open {url}")
        with app.showing(None if no_open else url):
            app.run(running, gate.Limits(), listener)


@command("token create")
@click.option("--user", required=True, metavar="NAME", help="The person; the audit log names them.")
@click.option("--role", type=Choice(ROLES), default=WRITE, help="Default: write.")
@click.option(
    "--project", "projects", metavar="PROJECT", multiple=True,
    help="Only this one, by id, git remote or folder; repeatable. Default: all.",
)  # fmt: skip
@click.option("--days", type=float, default=90, metavar="N", show_default=True, help="How long it lasts.")
def create(invocation: Invocation, user: str, role: str, projects: tuple[str, ...], days: float) -> None:
    """Make a token. It is shown this once.

    \b
      uams token create --user ann
      uams token create --user ci --role read --project shop --days 30
    """
    with invocation.memory() as memory:
        from uams_hybrid.server.tokens import Tokens, check_terms, log_tokens, project_id_of

        check_terms(user, role, days)
        ids = [project_id_of(memory, name) for name in projects]
        result = Tokens(memory.root).create(user, role, ids or None, days)
        log_tokens(memory, "token-create", [result.record])
    invocation.show(result, _created)


@command("token list")
def list_tokens(invocation: Invocation) -> None:
    """Show the tokens of this root, without their secrets.

    \b
      uams token list
    """
    with invocation.memory() as memory:
        from uams_hybrid.server.tokens import Tokens

        result = Tokens(memory.root).list()
    invocation.show(result, _lines)


@command("token revoke")
@click.argument("token_id", metavar="[ID]", required=False)
@click.option("--user", metavar="NAME", help="All of this person's.")
def revoke(invocation: Invocation, token_id: str | None, user: str | None) -> None:
    """End a token at once, also in a server that is running.

    \b
      uams token revoke 5d0c91be
      uams token revoke --user ann
    """
    with invocation.memory() as memory:
        from uams_hybrid.server.tokens import Tokens, log_tokens

        result = Tokens(memory.root).revoke(token_id, user)
        log_tokens(memory, "token-revoke", result.tokens)
    invocation.show(result, _lines)


token = group(
    "token",
    help_text(
        "Say who may use `uams serve`, and for what.",
        ["token create --user ann --project git@github.com:acme/shop.git"],
    ),
    [create, list_tokens, revoke],
)


@command("join")
@_folder_option
@click.option(
    "--project-id", metavar="ID", help="Its id on the server, if that has it under another address."
)
def join(invocation: Invocation, project_path: str, project_id: str | None) -> None:
    """Send this project's sessions and memories to the team's server from now on.

    Your other work stays on this machine, and so does what was stored here before.

    \b
      uams join
      uams join --project-path ~/code/shop
    """
    invocation.show(_server(invocation).join(project_path, project_id), _membership)


@command("leave")
@_folder_option
def leave(invocation: Invocation, project_path: str) -> None:
    """Keep this project's work on this machine again. The server keeps what it has.

    \b
      uams leave
    """
    invocation.show(_server(invocation).leave(project_path), _membership)


def _usual_address() -> tuple[socket, str]:
    """A browser keeps its bookmarks and the page's settings by address, so that should stay the same."""
    from uams_hybrid.server.app import listen

    for port in _PAGE_PORTS:
        with suppress(InvalidInputError):
            return listen(_LOOPBACK, port)
        if port == _PAGE_PORTS[0]:
            warn(f"port {port} is taken, perhaps by another `uams ui`, so this page has another address")
    return listen(_LOOPBACK, 0)


def _announce(invocation: Invocation, url: str, text: str) -> None:
    """Print one line, which a program can wait for."""
    print(
        f"{text}\nCtrl-C stops it." if invocation.format == "text" else json.dumps({"url": url}), flush=True
    )


def _line(fields: Fields) -> str:
    projects = ", ".join(fields["projects"] or ["all projects"])
    state = f"until {moment(fields['expiresAt'])}" if fields["status"] == "active" else fields["status"]
    return f"{fields['tokenId']}  {fields['user']}  ({fields['role']}, {projects}, {state})"


def _created(fields: Fields) -> str:
    return f"{_line(fields)}\nIt is shown this once; its holder sets it as UAMS_TOKEN.\n\n{fields['token']}"


def _lines(fields: Fields) -> str:
    return "\n".join(map(_line, fields["tokens"])) or "No tokens. To make one: uams token create --user NAME"


def _server(invocation: Invocation) -> RemoteMemory:
    if not (url := invocation.server_url):
        raise InvalidInputError(
            f"no server is set; add --server, or put its url in [server] of {config.user_config_path()}"
        )
    return RemoteMemory(url, Root(invocation.uams_root), invocation.identity)


def _membership(fields: Fields) -> str:
    where = f"goes to {fields['server']}" if fields["outcome"] == "joined" else "stays on this machine"
    return f"From now on, the work on {fields['project']} {where}"
