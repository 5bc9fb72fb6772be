"""Commands that carry work from one agent to the next."""

from __future__ import annotations

from typing import Any

import click

from uams_hybrid.cli.options import Invocation, command, global_option, group, project_options
from uams_hybrid.cli.output import show
from uams_hybrid.cli.parsing import Choice
from uams_hybrid.cli.phrases import Fields, moment, short_id
from uams_hybrid.vocabulary import LEASE_MINUTES, TASK_STATUSES

_task_id = click.argument("task_id", metavar="ID")
_force = click.option("--force", is_flag=True, help="Even if someone else has claimed it.")


@command("brief")
@project_options
def brief(invocation: Invocation, **options: Any) -> None:
    """Show what an agent should know before it starts.

    Preferences, the last handoff, open tasks, decisions and conflicts, within --budget tokens.

    \b
      uams brief --budget 800
    """
    with invocation.memory() as memory:
        result = memory.brief(budget=invocation.budget, **options)
    show(invocation, result, as_text=lambda fields: fields["text"] or "Nothing is known yet.")


@command("handoff")
@click.option("--goal", metavar="TEXT", help="What the work is for.")
@click.option(
    "--done", metavar="TEXT", multiple=True, help="What is finished; repeatable, like the next three."
)
@click.option("--dead-end", "dead_ends", metavar="TEXT", multiple=True, help="What was tried and failed.")
@click.option("--question", "open_questions", metavar="TEXT", multiple=True, help="What is still unclear.")
@click.option("--next", "next_steps", metavar="TEXT", multiple=True, help="What to do next.")
@global_option
@project_options
def handoff(invocation: Invocation, **options: Any) -> None:
    """Record where the work stands, or show the last handoff.

    \b
      uams handoff --goal "Speed up checkout" --next "Index orders.user_id" \\
        --dead-end "A bigger pool changes nothing"
    """
    with invocation.memory() as memory:
        result = memory.handoff(**options)
    show(invocation, result, as_text=_handoff)


@group("task")
def task() -> None:
    """Share tasks between agents, and claim them.

    \b
      uams task add "Add an index on orders.user_id" --type bug
      uams task claim 3aaffd74 --ai-identity codex
    """


@command("add", task)
@click.argument("title")
@click.option("--body", default="", help="The details.")
@click.option("--type", "task_type", default="task", metavar="TYPE", help="Such as bug, feature or review.")
@global_option
@project_options
def add(invocation: Invocation, **options: Any) -> None:
    """Add a task to the current project.

    \b
      uams task add "Add an index on orders.user_id" --type bug
    """
    _act(invocation, "add", options)


@command("list", task)
@click.option("--status", type=Choice([*TASK_STATUSES, "all"]), help="Default: all that are not done.")
@click.option("--owner", metavar="NAME", help="Only this agent's.")
@project_options
def list_tasks(invocation: Invocation, **options: Any) -> None:
    """Show the global tasks and the current project's.

    \b
      uams task list --status blocked
    """
    _act(invocation, "list", options)


@command("claim", task)
@_task_id
@click.option(
    "--lease",
    type=float,
    default=LEASE_MINUTES,
    metavar="MINUTES",
    show_default=True,
    help="After this it is open again.",
)
@click.option("--renew", is_flag=True, help="Extend a claim of your own.")
@_force
def claim(invocation: Invocation, **options: Any) -> None:
    """Take a task, unless someone has it already.

    \b
      uams task claim 3aaffd74 --lease 30 --ai-identity codex
    """
    _act(invocation, "claim", options)


@command("release", task)
@_task_id
@click.option("--note", metavar="TEXT", help="How far you got.")
@_force
def release(invocation: Invocation, **options: Any) -> None:
    """Make a task open again.

    \b
      uams task release 3aaffd74 --note "The migration is written, not run"
    """
    _act(invocation, "release", options)


@command("block", task)
@_task_id
@click.option("--note", metavar="TEXT", required=True, help="What blocks it.")
@_force
def block(invocation: Invocation, **options: Any) -> None:
    """Record that a task cannot go on.

    \b
      uams task block 3aaffd74 --note "Needs access to staging"
    """
    _act(invocation, "block", options)


@command("done", task)
@_task_id
@click.option("--note", metavar="TEXT", help="What came of it.")
@_force
def done(invocation: Invocation, **options: Any) -> None:
    """Finish a task.

    \b
      uams task done 3aaffd74
    """
    _act(invocation, "done", options)


@command("hook")
@click.option("--agent", metavar="NAME", help="The client: claude, codex, cursor, gemini or opencode.")
def hook(invocation: Invocation, agent: str | None) -> None:
    """Take one event of a client on standard input. `uams install` sets this up.

    \b
      uams hook --agent claude < event.json
    """
    # `cli.main` runs a hook without click if it is the first word; this is for --help and all other orders.
    from uams_hybrid.hooks import main

    given = {"--agent": agent, "--uams-root": invocation.uams_root, "--server": invocation.server}
    main([f"{flag}={value}" for flag, value in given.items() if value is not None])


def _act(invocation: Invocation, verb: str, options: Fields) -> None:
    with invocation.memory() as memory:
        result = getattr(memory.tasks, verb)(**options)
    show(invocation, result, as_text=_tasks)


def _tasks(fields: Fields) -> str:
    lines = ["Not added again; this task is there already:"] if fields.get("outcome") == "duplicate" else []
    for shown in fields["tasks"] if "tasks" in fields else [fields["task"]]:
        state = " ".join(filter(None, (shown["status"], shown["owner"] and f"by {shown['owner']}")))
        until = f" until {moment(shown['leaseUntil'])}" if shown["leaseUntil"] else ""
        lines.append(f"{short_id(shown['entryId'])}  {shown['title']}  ({shown['taskType']}, {state}{until})")
        if shown["forkOf"]:
            lines.append(f"  another version of {short_id(shown['forkOf'])}; see `uams conflicts`")
        lines += [
            f"  {line}" for text in (shown["body"], shown["note"]) if text for line in text.splitlines()
        ]
    return "\n".join(lines) or "No tasks. To add one: uams task add TITLE"


def _handoff(fields: Fields) -> str:
    shown = fields["handoff"]
    if shown is None:
        return "No handoff yet. To record one: uams handoff --done TEXT --next TEXT"
    origin = "Pieced together from a session of" if shown["built"] else "Handoff by"
    where = f", on {shown['branch']}" if shown.get("branch") else ""
    where += f", in worktree {shown['worktree']}" if shown.get("worktree") else ""
    lines = [f"{origin} {shown['aiIdentity']}, {moment(shown['createdAt'])}{where}"]
    lines += [f"Goal: {shown['goal']}"] if shown["goal"] else []
    headings = {
        "done": "Done",
        "deadEnds": "Dead ends",
        "openQuestions": "Open questions",
        "nextSteps": "Next steps",
    }
    for key, heading in headings.items():
        lines += [f"{heading}:", *(f"  - {item}" for item in shown[key])] if shown[key] else []
    return "\n".join(lines)
