"""The command that sets up a shell's completion."""

from __future__ import annotations

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from uams_hybrid.cli.options import Invocation, command
from uams_hybrid.cli.parsing import Choice

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@command("completion")
@click.argument("shell", type=Choice(tuple(_SHELLS)))
def completion(invocation: Invocation, shell: str) -> None:
    """Print the script that makes Tab complete commands and flags.

    Put the line for your shell into ~/.bashrc, ~/.zshrc (after compinit) or ~/.config/fish/config.fish:

    \b
      eval "$(uams completion bash)"
      eval "$(uams completion zsh)"
      uams completion fish | source
    """
    top = click.get_current_context().find_root().command
    print(_SHELLS[shell](top, {}, "uams", "_UAMS_COMPLETE").source())
