"""The tools that agents see. Their arguments come from the table of operations; what differs is here."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from uams_hybrid.arguments import INTEGER, LIST, MCP, TEXT, Argument, Schema, checked, schema_of
from uams_hybrid.errors import InvalidInputError, UamsError
from uams_hybrid.mcp import answers
from uams_hybrid.memory import Memory
from uams_hybrid.messages import Term, did_you_mean, flag_of, spelled
from uams_hybrid.operations import HANDOFF_PARTS, OPERATIONS
from uams_hybrid.result import Result, as_json_text, with_detail
from uams_hybrid.text.terminal import shown_reason
from uams_hybrid.vocabulary import CURRENT_SESSION, GLOBAL

# The names that a tool gives to arguments, where they are not Python's.
_RENAMED = {"entry_id": "id", "task_id": "id", "memory_type": "type", "task_type": "type"}
# Every tool takes these. Listing them with each would cost a model's context more than they tell it.
_COMMON = {
    "ai_identity": schema_of(TEXT),
    "project_path": schema_of(TEXT),
    "detail": schema_of(TEXT, enum=["simple", "detail"]),
}
_CLIENTS_OWN = ("wait_for_previous",)  # Gemini CLI adds it to every tool's schema
_PLACES = ("project", GLOBAL)
_TASK_ACTIONS = ("list", "add", "claim", "renew", "release", "block", "done")


class Call(NamedTuple):
    """One call of a tool."""

    memory: Memory
    arguments: dict[str, Any]  # by the tool's names
    folder: str | None  # where the agent works, if that is known
    used: set[str]  # the arguments that have had their effect

    def take(self, name: str, default: Any = None) -> Any:
        self.used.add(name)
        return self.arguments.get(name, default)

    def run(self, name: str, **fixed: Any) -> Result:
        """Carry out an operation with those of the arguments that it takes."""
        operation = OPERATIONS[name]
        keys = _RENAMED | {"identity": "ai_identity"}
        taken = {
            argument.name: self.take(key)
            for argument in operation.arguments
            if (key := keys.get(argument.name, argument.name)) in self.arguments and key != "detail"
        }
        result: Result = operation.call(self.memory, taken | fixed)
        return result

    @property
    def project_path(self) -> str | None:
        path: str | None = self.arguments.get("project_path", self.folder)
        return path


class Tool(NamedTuple):
    name: str
    description: str
    carry_out: Callable[[Call], Any]
    properties: dict[str, Schema]
    required: tuple[str, ...] = ()
    answer: answers.Answer | None = None  # without one, it is the JSON
    read_only: bool = True
    writing_arguments: tuple[str, ...] = ()  # if the tool only reads without them
    destructive: bool = False  # it can remove a memory
    idempotent: bool = False  # a second such call changes nothing more
    is_local: bool = False  # it concerns the hooks of the agent's machine, so a server does not offer it

    @property
    def schema(self) -> Schema:
        return object_of(self.properties, *self.required)

    def for_reading(self) -> Tool | None:
        """Return what a read-only server offers of this tool: its first sentence is about reading."""
        if not self.writing_arguments:
            return self if self.read_only else None
        properties = {name: s for name, s in self.properties.items() if name not in self.writing_arguments}
        return self._replace(
            description=self.description.partition(". ")[0], properties=properties, read_only=True
        )

    def run(self, memory: Memory, given: dict[str, Any], folder: str | None = None) -> str:
        """Return the short answer, or with `detail` the CLI's JSON."""
        call = Call(memory, self._arguments(given), folder, set(_COMMON))
        fields = self.carry_out(call).to_json()
        warnings = [self._in_own_terms(warning) for warning in fields.get("warnings", ())]
        # Some models fill in every argument, so one that asks for nothing is no mistake.
        warnings += [
            f"`{name}` does not apply to this call, and had no effect"
            for name, value in call.arguments.items()
            if value and name not in call.used and value != self.properties[name].get("default")
        ]
        if warnings:
            fields["warnings"] = warnings
        if self.answer is None or "detail" in call.arguments:
            return as_json_text(with_detail(fields, call.arguments.get("detail")))
        return self.answer(fields, call.arguments)

    def _arguments(self, given: dict[str, Any]) -> dict[str, Any]:
        """As in the kit, an empty argument is absent."""
        known = _COMMON | self.properties
        if unknown := unknown_among(given, known):
            named = " or ".join(f"{name!r}{did_you_mean(name, known)}" for name in unknown)
            takes = ", ".join(self.properties) or "no arguments"
            raise InvalidInputError(f"{self.name} has no argument {named}, and did nothing; it takes {takes}")
        arguments = {
            name: _checked(name, given[name], schema)
            for name, schema in known.items()
            if given.get(name) not in (None, "")
        }
        if missing := [name for name in self.required if name not in arguments]:
            raise InvalidInputError(f"{self.name} needs {' and '.join(missing)}")
        return arguments

    def refusal(self, error: UamsError) -> str:
        return self._in_own_terms(shown_reason(error.message))

    def _in_own_terms(self, message: str) -> str:
        """Spell a message with this tool's arguments, and with tools in place of commands."""
        lacking: dict[str, None] = {}

        def spell(term: Term) -> str:
            name = _RENAMED.get(term.name, term.name)
            if term.is_command:
                is_tool = any(tool.name == f"uams_{name}" for tool in TOOLS)
                return f"uams_{name}" if is_tool else term.on_command_line()
            if name in self.properties:
                return Term(name, term.values).in_python()
            if name == "is_global" and "scope" in self.properties:
                return f"`scope` {GLOBAL}"
            if name == "project_id" and "supersedes" in self.properties:
                return "no `scope` and no `project_path`"  # a correction then finds its project
            if name in self.properties.get("action", {}).get("enum", ()):
                return f"`action` {name}"
            lacking[flag_of(term.name)] = None
            return term.on_command_line()

        text = spelled(message, spell)
        return f"{text} (only the `uams` command has {', '.join(lacking)})" if lacking else text


def object_of(properties: dict[str, Schema], *required: str) -> Schema:
    return schema_of("object", required=list(required)) | {"properties": properties}


def unknown_among(given: Collection[str], known: Collection[str]) -> list[str]:
    """Return the first few names that are no arguments, cut to a length that can be shown."""
    return [name[:40] for name in given if name not in known and name not in _CLIENTS_OWN][:10]


def _checked(name: str, value: Any, schema: Schema) -> Any:
    if name in ("supersedes", "entry_ids", "accept", "reject"):
        # The kit's schema has ids in one string, with commas; agents send both forms.
        ids = value.split(",") if isinstance(value, str) else value
        return checked(name, ids, schema_of(LIST, items={"type": TEXT}))
    value = checked(name, value, schema)
    if "enum" not in schema:
        return value
    if value.lower() not in schema["enum"]:
        choices = schema["enum"]
        raise InvalidInputError(f"{name} must be one of {', '.join(choices)}{did_you_mean(value, choices)}")
    return value.lower()


def _tool(
    name: str,
    description: str,
    answer: answers.Answer | None = None,
    carry_out: Callable[[Call], Result] | None = None,
    *,
    operations: Sequence[str] = (),
    own: Sequence[Argument] = (),
    hints: dict[str, str] | None = None,
    **traits: Any,
) -> Tool:
    """Make the tool for the operation `name`, or for several. `own` arguments replace or add to theirs.

    A model reads all of this with every request, so only an argument whose name leaves doubt gets a hint.
    """
    rows = [OPERATIONS[one] for one in operations or (name,)]
    arguments = [*(argument for row in rows for argument in row.arguments_on(MCP)), *own]
    by_name = {_RENAMED.get(argument.name, argument.name): argument for argument in arguments}
    first = dict.fromkeys(_RENAMED.get(one.name, one.name) for one in (*rows[0].arguments_on(MCP), *own))
    return Tool(
        f"uams_{name}",
        description,
        carry_out or (lambda call: call.run(name)),
        {key: _described(one.schema, (hints or {}).get(key)) for key, one in by_name.items()},
        tuple(key for key in first if by_name[key].required),
        answer,
        read_only=not any(row.writes for row in rows),
        **traits,
    )


def _described(schema: Schema, hint: str | None) -> Schema:
    return schema | {"description": hint} if hint else schema


def _search(call: Call) -> Result:
    if call.arguments.get("query", "").strip() or "file" in call.arguments:
        return call.run("search", allow_unregistered=True)
    return call.run("list", allow_unregistered=True)


def _write(call: Call) -> Result:
    old_ids, scope = call.arguments.get("supersedes"), call.take("scope")
    place = {"project_path": None if scope == GLOBAL else call.project_path}
    if old_ids and scope != GLOBAL and "project_path" not in call.arguments:
        # A correction belongs beside what it corrects.
        project_id = call.memory.get(old_ids[0]).to_json()["projectId"]
        place = {"project_id": project_id} if project_id or not scope else place
    return call.run("write", register_project=True, **place)


def _move(call: Call) -> Result:
    is_global = call.take("scope") == GLOBAL
    return call.run("move", is_global=is_global, project_path=None if is_global else call.project_path)


def _conflicts(call: Call) -> Result:
    if any(map(call.arguments.get, ("entry_ids", "keep", "merge", "both"))):
        return call.run("resolve")
    return call.run("conflicts", allow_unregistered=True)


def _task(call: Call) -> Result:
    action = call.take("action", "list")
    needed = "title" if action == "add" else "id"
    if action != "list" and needed not in call.arguments:
        raise InvalidInputError(f"to {action} a task, give its {needed}")
    if action == "add":
        return call.run("tasks.add", project_path=call.project_path)
    return call.run("tasks.claim", renew=True) if action == "renew" else call.run(f"tasks.{action}")


TOOLS = (
    _tool("discover", "How to call the memory from a shell."),
    _tool("status", "The memory's root and projects."),
    _tool(
        "search",
        'Search memories and past sessions by a question, words, "a phrase" or -word. No query lists them.',
        answers.found,
        _search,
        own=[Argument("offset", kind=INTEGER)],
        hints={
            "project_path": "Your working folder",
            "semantic": "Also by meaning",
            "kb": "Document bases to search instead",
            "detail": "JSON instead, on any tool",
            "since": "A date, or such as 'last week'",
            "file": "What was decided and fixed about this path",
        },
    ),
    _tool(
        "write",
        "Save a fact, decision or preference so that later sessions understand it.",
        answers.saved,
        _write,
        own=[Argument("supersedes"), Argument("scope", choices=_PLACES)],
        hints={
            "subject": "A topic such as storage/orders; every type but note needs one",
            "source": "How you know",
            "supersedes": "Ids of memories or session turns that this corrects",
            "aliases": "Other words to find it by",
            "scope": "global only if it holds in all projects",
        },
        idempotent=True,
    ),
    _tool(
        "get",
        "Read a whole memory or turn by its id.",
        answers.opened,
        hints={"around": "Also this many turns on each side"},
    ),
    _tool(
        "timeline",
        "What was done and saved each day, with goal, outcome and files.",
        answers.timeline,
        lambda call: call.run("timeline", allow_unregistered=True),
    ),
    _tool(
        "feedback",
        "Say what came of a memory that you were shown. A wrong one is no longer handed over.",
        answers.noted,
    ),
    _tool(
        "move",
        "Make a memory global, or this project's.",
        answers.moved,
        _move,
        own=[Argument("scope", required=True, choices=_PLACES)],
        idempotent=True,
    ),
    _tool("told", "What memory gave the latest session unasked, and why.", answers.told, is_local=True),
    _tool(
        "pause",
        "Stop recording this conversation, when the user asks.",
        answers.paused,
        lambda call: call.run("pause", session=CURRENT_SESSION),
        hints={"duration": "Such as 2h"},
        is_local=True,
    ),
    _tool(
        "conflicts",
        "List memories that disagree. To settle one as the user decides, give entry_ids and one of "
        "keep (an id), merge (a new text) or both.",
        answers.conflicts,
        _conflicts,
        operations=("conflicts", "resolve"),
        writing_arguments=("entry_ids", "keep", "merge", "both"),
    ),
    _tool(
        "brief",
        "Preferences, decisions and where the work stands. Call it first, unless you were given it.",
        answers.brief,
    ),
    _tool(
        "handoff",
        "Show where the last agent left the work. Before you stop, give arguments to record that.",
        answers.handoff,
        lambda call: call.run("handoff", project_path=call.project_path),
        writing_arguments=tuple(part.name for part in HANDOFF_PARTS),
        idempotent=True,
    ),
    _tool(
        "rules",
        "List the rules that the user said in sessions. Accept or reject their ids as the user decides.",
        answers.rules,
        writing_arguments=("accept", "reject"),
        destructive=True,
        idempotent=True,
    ),
    _tool(
        "task",
        "List the tasks that agents share. Claim one before you start, and end with done, block or release.",
        answers.tasks,
        _task,
        operations=[f"tasks.{action}" for action in _TASK_ACTIONS if action != "renew"],
        own=[Argument("action", choices=_TASK_ACTIONS)],
        hints={"lease": "Minutes"},
        writing_arguments=("action", "id", "title", "body", "type", "lease", "note"),
    ),
)
