"""The commands that choose which projects go to a team's server."""

from __future__ import annotations

import click

from uams_hybrid import config
from uams_hybrid.cli.options import Invocation, command
from uams_hybrid.cli.output import show
from uams_hybrid.cli.parsing import FOLDER
from uams_hybrid.cli.phrases import Fields
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.remote import routing
from uams_hybrid.remote.memory import RemoteMemory
from uams_hybrid.store.root import Root

_folder_option = click.option(
    "--project-path", type=FOLDER, metavar="DIR", default=".", help="Any folder of it. Default: this one."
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
    show(invocation, routing.join(_server(invocation), project_path, project_id), as_text=_as_text)


@command("leave")
@_folder_option
def leave(invocation: Invocation, project_path: str) -> None:
    """Keep this project's work on this machine again. The server keeps what it has.

    \b
      uams leave
    """
    show(invocation, routing.leave(_server(invocation), project_path), as_text=_as_text)


def _server(invocation: Invocation) -> RemoteMemory:
    if not (url := invocation.server_url):
        raise InvalidInputError(
            f"no server is set; add --server, or put its url in [server] of {config.user_config_path()}"
        )
    return RemoteMemory(url, Root(invocation.uams_root), invocation.identity)


def _as_text(fields: Fields) -> str:
    where = f"goes to {fields['server']}" if fields["outcome"] == "joined" else "stays on this machine"
    return f"From now on, the work on {fields['project']} {where}"
