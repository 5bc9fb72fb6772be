"""The table of operations, from which the commands, MCP tools, HTTP routes and remote client are built.

An operation is a method of `Memory`, and lists its arguments in the method's order. An argument is on
every face unless it says otherwise. Every command imports this, so it needs only the standard library.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from uams_hybrid.arguments import (
    CLI,
    FLAG,
    HTTP,
    INTEGER,
    LIST,
    MCP,
    NUMBER,
    OBJECT,
    PHRASE,
    REST,
    WORD,
    Argument,
)
from uams_hybrid.vocabulary import (
    CONFIDENCES,
    FEEDBACK_OUTCOMES,
    LEASE_MINUTES,
    MEMORY_TYPES,
    PLAIN_OUTCOMES,
    PROJECT_ARCHIVE,
    SCOPES,
    SNAPSHOT,
    TASK_STATUSES,
    TIERS,
)


class Operation(NamedTuple):
    name: str  # such as "search" or "tasks.claim"
    help: str = ""  # without one, there is no command for it
    examples: tuple[str, ...] = ()
    arguments: tuple[Argument, ...] = ()
    command: str | None = None  # if it is not the name with dashes
    # Whether a server queues it as a write. What a caller may do is decided in the library.
    writes: bool = False
    stores_text: bool = False  # so an excluded folder refuses it before anything is sent to a server
    takes_id: bool = False  # which finds its memory here or on a server, wherever the caller stands
    # False for whatever names a file, a folder or a URL that the server would have to open.
    is_served: bool = True

    def arguments_on(self, face: str) -> list[Argument]:
        return [argument for argument in self.arguments if face in argument.faces]

    def by_name(self, values: tuple[Any, ...], keywords: Mapping[str, Any]) -> dict[str, Any]:
        """Return the arguments of a Python call, with names for the positional ones too."""
        named: dict[str, Any] = {}
        for at, argument in enumerate(self.arguments[: len(values)]):
            if argument.place == REST:
                return named | {argument.name: values[at:], **keywords}
            named[argument.name] = values[at]
        return named | dict(keywords)

    def call(self, memory: object, given: Mapping[str, Any]) -> Any:
        """Call the method with arguments by name."""
        keywords, values = dict(given), []
        for at, argument in enumerate(self.arguments):
            if argument.place == REST:
                values = [keywords.pop(before.name) for before in self.arguments[:at]]
                values += keywords.pop(argument.name, ())
        return attrgetter(self.name)(memory)(*values, **keywords)


_NO_TOOL = (CLI, HTTP)
_change = partial(Operation, writes=True)
_flag = partial(Argument, kind=FLAG)
_list = partial(Argument, kind=LIST)
_word = partial(Argument, place=WORD, required=True)
_phrase = partial(Argument, place=PHRASE, required=True)
_number = partial(Argument, kind=INTEGER, metavar="N")
_folder = partial(Argument, metavar="DIR", completion="dir")
_filter = partial(Argument, heading="Filters")
_older = partial(Argument, heading="Older memories")
_type = partial(Argument, "memory_type", metavar="TYPE", choices=MEMORY_TYPES, completion="choices")


def _scope(*without: str) -> Argument:
    scopes = tuple(scope for scope in SCOPES if scope not in without)
    named = ", ".join(scope for scope in scopes if scope not in ("project", "default"))
    return Argument(
        "scope",
        f"{named}. Default: global and the current project.",
        metavar="SCOPE",
        choices=scopes,
        heading="Project",
    )


PROJECT = (
    Argument(
        "project_id",
        "A registered project; wins over the paths.",
        metavar="ID",
        heading="Project",
        faces=_NO_TOOL,
    ),
    _folder("project_path", "Any folder or git worktree of the project.", heading="Project"),
    _folder("workspace_path", "The same, or an alias of the project.", heading="Project", faces=(CLI,)),
)
_EXCLUDE = _list("exclude", "What to leave out of a folder, as in .gitignore; repeatable.", metavar="PATTERN")
_GLOBAL = _flag("is_global", "For all projects, not the current one.", heading="Project", faces=_NO_TOOL)
_UNREGISTERED = _flag("allow_unregistered", faces=(HTTP,))
_IDENTITY = Argument("identity", faces=(HTTP,))
_WORKTREE = (Argument("branch", faces=(HTTP,)), Argument("worktree", faces=(HTTP,)))
_ENTRY_ID = _word("entry_id", metavar="ID")
_ALL_USERS = _flag("all_users", "Ignore the default person of uams.toml.", faces=_NO_TOOL)
_HARD = _flag("hard", "Erase the text everywhere. This cannot be undone.")
_IF_REVISION = _list(
    "if_revision", "Only if it still has this revision; one for each.", metavar="REVISION", faces=_NO_TOOL
)
_PLAN = (_IF_REVISION, _flag("dry_run", "Show what would also change, and change nothing.", faces=_NO_TOOL))
_ALL_PROJECTS = _flag("all_projects", "Every project, not only the current one.", heading="Project")
_PAGE = (
    _number("limit", "The most to show.", default=20),
    _number("offset", "Skip this many first.", default=0),
)
_ANSWER = Argument("answer", "The reply to TEXT, which is then a question.", metavar="TEXT")
# The faces apply this one to the result; the library does not take it.
_DETAIL = Argument(
    "detail",
    "simple: the gist. detail: every field and the body.",
    choices=("simple", "detail"),
    faces=(CLI, MCP),
)

_HISTORY = (
    _older("as_of", "Show what was current at this time.", metavar="TIME"),
    _older("include_archived", "Also the project's archive.", FLAG),
    _older("include_superseded", "Also entries that were replaced.", FLAG),
    _older("include_expired", "Also entries past their --valid-until.", FLAG, faces=_NO_TOOL),
)
# What `timeline` selects by too.
_WHEN_AND_WHERE = (
    _filter("since", 'Only from this time on, such as 2026-05-08 or "last week".', metavar="TIME"),
    _filter("until", "Only up to this time, or through this day or period.", metavar="TIME"),
    _filter("file", "Only what was decided, corrected and fixed about this file.", metavar="PATH"),
    _ALL_PROJECTS,
)
_TIMELINE = (
    *_PAGE,
    *_WHEN_AND_WHERE,
    _filter("author", "Only this agent's.", metavar="NAME", faces=_NO_TOOL),
    _filter("user_id", "Only what is about this person.", metavar="ID", faces=_NO_TOOL),
    _ALL_USERS._replace(heading="Filters"),
    *PROJECT,
    _UNREGISTERED,
)
# What `search` and `list` select by. A new filter is a row here and a field of `index.selection.Filters`.
_FILTERS = (
    _ALL_USERS._replace(heading="Filters"),
    _type("Only this type, such as decision.", heading="Filters"),
    _filter(
        "confidence",
        "Only confirmed, or only tentative.",
        metavar="LEVEL",
        choices=CONFIDENCES,
        faces=_NO_TOOL,
    ),
    _filter("subject", "Only subjects that contain this.", faces=_NO_TOOL),
    _filter("source", "Only sources that contain this.", faces=_NO_TOOL),
    _filter("tags", "Only entries with this tag; repeatable.", LIST, faces=_NO_TOOL),
    *_WHEN_AND_WHERE,
    *_HISTORY,
    _scope(),
    *PROJECT,
    _UNREGISTERED,
)
_ENTRY_FIELDS = (
    _list("tags", "A word to filter by; repeatable."),
    Argument("valid_until", "Hide it from this time on.", metavar="TIME"),
    _list("supersedes", "An entry that this one replaces; repeatable.", metavar="ID"),
    Argument("user_id", "The person that it is about.", metavar="ID"),
    _IDENTITY,
)
HANDOFF_PARTS = (
    Argument("goal", "What the work is for.", metavar="TEXT"),
    _list("done", "What is finished; repeatable, like the next three.", metavar="TEXT"),
    _list("dead_ends", "What was tried and failed.", metavar="TEXT"),
    _list("open_questions", "What is still unclear.", metavar="TEXT"),
    _list("next_steps", "What to do next.", metavar="TEXT"),
)

_FIND = (
    Operation(
        "search",
        "Find memories by a question or by keywords.",
        (
            '"which database do orders use"',
            '"金额怎么存" --semantic',
            "'\"connection refused\" -staging'",
            '"deploy" --type decision --since 2026-05-01',
            "--file src/billing/tax.py",
        ),
        (
            _phrase("query", default="", required=False, metavar="QUERY"),
            _flag("semantic", "Also by meaning, with a local model."),
            _flag("rerank", "Reorder the best hits with a cross-encoder (slower)."),
            _list("kb", "Search this knowledge base instead; repeatable.", metavar="NAME"),
            _number("limit", "The most hits to show.", default=8),
            Argument("min_relevance", "Leave out hits below this, from 0 to 1.", NUMBER, "X", default=0.0),
            _flag("explain", "Show each signal's part of the score.", faces=_NO_TOOL),
            _DETAIL,
            _filter("user_id", "Leave out what is about other people. Default: uams.toml.", metavar="ID"),
            *_FILTERS,
        ),
    ),
    Operation(
        "get",
        "Show one entry by its id, or by the start of its id.",
        ("3aaffd74", "3aaffd74 --around 3"),
        (
            _ENTRY_ID,
            _number("around", "Also this many turns before and after it. ID may then be a session's."),
            _DETAIL._replace(faces=(CLI,)),
        ),
        takes_id=True,
    ),
    Operation(
        "timeline",
        "Show each day's sessions and saved memories, with goal, outcome and files.",
        ('--since "last week"', "--since yesterday --all-projects", "--file src/billing/tax.py"),
        _TIMELINE,
    ),
    Operation(
        "sessions",
        "List sessions, with the ids that other commands take.",
        ("", "--author codex --since yesterday"),
        _TIMELINE,
    ),
    Operation("projects"),
    Operation(
        "list",
        "List memories, newest first, a page at a time.",
        ("--author claude --since 2026-05-01", "--user-id mei --limit 50 --offset 50"),
        (
            *_PAGE,
            _DETAIL,
            _filter("author", "Only what this agent wrote.", metavar="NAME"),
            _filter("tier", "Only this tier.", choices=TIERS),
            _filter("user_id", "Only what is about this person.", metavar="ID"),
            *_FILTERS,
            _flag("include_chatter", "Also the turns of captured sessions."),
        ),
    ),
    Operation(
        "read",
        "Show all current memories, or those of an earlier time.",
        ("--scope global", "--as-of 2026-05-08"),
        (
            _scope("project"),
            *PROJECT,
            Argument("archive_query", "Only titles that contain this.", metavar="TEXT"),
            _flag("originals", "Whole memories instead of summaries and digests."),
            *_HISTORY,
        ),
    ),
    Operation(
        "chat",
        "Answer a question from memory, with citations.",
        ('"which database do orders use?"', '"金额怎么存？" --semantic'),
        (
            _phrase("question", metavar="QUESTION", reads_input=True),
            _flag("semantic", "Also search by meaning, with a local model."),
            _number("limit", "The most memories to quote.", default=3),
            Argument("min_relevance", "Quote no memory below this, from 0 to 1.", NUMBER, "X"),
            _list("kb", "Answer from this knowledge base; repeatable.", metavar="NAME"),
            Argument("user_id", "Only from what is about this person, or about nobody.", metavar="ID"),
            _ALL_USERS,
            _scope(SNAPSHOT),
            *PROJECT,
        ),
    ),
)

_SAVE = (
    _change(
        "add",
        "Save a text, or what is durable in a conversation.\n\n"
        "Inside a git repository or a registered project it is saved for that project, and elsewhere for all."
        '\n\nTEXT may be - for standard input. A conversation is lines that start with "user:" and '
        '"assistant:", or JSON messages with "role" and "content".',
        (
            '"Staging listens on port 8443."',
            '"Staging listens on port 9443." --supersedes 3aaffd74',
            '--global "以后都用 pnpm"',
            "- < conversation.json",
        ),
        (
            _phrase("text", metavar="TEXT", reads_input=True),
            _ANSWER,
            Argument("title", "Default: the start of the text."),
            _type("Default: what the text reads like."),
            Argument("subject", "Default: taken from the text, for every type but note."),
            Argument("source", "How you know. It makes a single text confirmed."),
            *_ENTRY_FIELDS,
            _GLOBAL,
            *PROJECT,
        ),
        stores_text=True,
    ),
    _change(
        "write",
        "Save a memory: global, unless a project is named.",
        (
            '--title "Order database" --body "Orders live in MySQL." \\\n'
            "    --type decision --subject storage/orders --project-path .",
        ),
        (
            Argument("title", "One line.", required=True),
            Argument("body", "The text; - reads standard input.", required=True, reads_input=True),
            _type(f"{', '.join(MEMORY_TYPES)}. Default: note."),
            Argument("subject", "What it is about, such as storage/orders. Every type but note needs one."),
            Argument("source", "How you know, such as user-stated or a file's name."),
            Argument(
                "confidence",
                "confirmed or tentative. Default: confirmed if there is a source.",
                metavar="LEVEL",
                choices=CONFIDENCES,
                completion="choices",
            ),
            *_ENTRY_FIELDS,
            _list("aliases", faces=(MCP, HTTP)),
            *PROJECT,
            _flag("register_project", faces=(HTTP,)),
        ),
        stores_text=True,
    ),
    _change(
        "correct",
        "Correct a memory. A copy with your changes supersedes it.\n\n"
        'What you leave out stays as it is, and "" clears a field.',
        ('3aaffd74 --body "Orders live in PostgreSQL."', "3aaffd74 --type decision --subject storage/orders"),
        (
            _ENTRY_ID,
            Argument("title", "One line."),
            Argument("body", "The text; - reads standard input.", reads_input=True),
            _type("Such as note or decision."),
            Argument("subject", "What it is about."),
            Argument("source", "How you know."),
            Argument("confidence", "confirmed or tentative.", metavar="LEVEL", choices=CONFIDENCES),
            *_ENTRY_FIELDS[:2],
            _IDENTITY,
            _IF_REVISION,
        ),
        stores_text=True,
        takes_id=True,
    ),
    Operation(
        "extract",
        "Show the facts, preferences and decisions in a message. Saves nothing.\n\n"
        "TEXT is a message or a conversation, as for `uams add`.",
        (
            '"Thanks! From now on use pnpm. Now fix the failing test."',
            '"Which port does staging use?" --answer 8443',
        ),
        (_phrase("text", metavar="TEXT", reads_input=True), _ANSWER),
    ),
    _change(
        "archive",
        "Move a project's entry to its archive.",
        ("3aaffd74",),
        (_ENTRY_ID, _IF_REVISION, *PROJECT),
        takes_id=True,
    ),
)

_BASE, _FILE = _word("kb", metavar="NAME"), _word("file")
_TRANSFER = (
    _change(
        "import_files",
        "Import agent files, transcripts, notes, vaults or JSON Lines.\n\n"
        "PATH is a file or a folder: CLAUDE.md, AGENTS.md, GEMINI.md, Cursor rules, agents' memories and "
        "sessions, Markdown, an Obsidian vault, an export of ours, ChatGPT, Claude.ai or mem0, or JSON Lines "
        'with "text".\n\n'
        "Sources are never changed. Importing again adds nothing twice. Credentials are masked.",
        ("--discover", "CLAUDE.md ~/Obsidian/work --dry-run"),
        (
            _list("paths", metavar="[PATH]...", place=REST, completion="file"),
            _flag("discover", "Preview what agents and Obsidian keep on this machine."),
            _flag("dry_run", "Show the report, and change nothing."),
            Argument("source", "A name that the memories are known by. Default: the path."),
            _EXCLUDE,
            _GLOBAL,
            *PROJECT,
        ),
        command="import",
        is_served=False,
    ),
    Operation(
        "export",
        "Write all memories as JSON Lines that import back whole.\n\n"
        "Without FILE the lines are printed. A FILE that ends in .ump.json or .ump.md gets UMP records.",
        ("backup.jsonl", "shop.ump.json --project-path ."),
        (_GLOBAL._replace(help="Only what belongs to no project."), *PROJECT),
    ),
    Operation("export_file", arguments=(_word("path"), _GLOBAL, *PROJECT), is_served=False),
    _change(
        "kb.create",
        "Make a knowledge base.",
        ('handbook --description "How we run the shop"',),
        (_word("name"), Argument("description", "What it is for.")),
    ),
    Operation("kb.list", "Show the knowledge bases.", ("",), _PAGE),
    _change(
        "kb.remove",
        "Remove a knowledge base. `uams kb restore` brings it back, unless --hard.",
        ("handbook",),
        (_word("name"), _HARD, _flag("yes", "Confirm --hard.")),
    ),
    _change(
        "kb.add_file",
        "Add Markdown, text, HTML, PDF or DOCX files, or folders. Add again to update.",
        ("handbook runbook.pdf docs/",),
        (
            _BASE,
            _list("sources", metavar="PATH_OR_URL...", place=REST, required=True, completion="file"),
            Argument("name", "What to call it here. Default: its own name.", metavar="FILE"),
            Argument("title", "Default: the document's own."),
            _list("tags", "A tag to search by; repeatable."),
            _flag("replace", "Replace a document of that name, wherever it came from."),
            _EXCLUDE,
        ),
        is_served=False,
    ),
    Operation(
        "kb.list_files",
        "Show the documents of a knowledge base.",
        ("handbook",),
        (_BASE, *_PAGE),
        command="kb list-file",
    ),
    Operation(
        "kb.get_file",
        "Show a document as Markdown.",
        ("handbook runbook.pdf --page 3",),
        (_BASE, _FILE, _number("page", "Only this page of a PDF.")),
    ),
    _change(
        "kb.delete_file",
        "Delete a document. `uams kb restore` brings it back, unless --hard.",
        ("handbook runbook.pdf",),
        (_BASE, _FILE, _HARD),
    ),
    _change(
        "kb.restore",
        "Bring back a knowledge base or a document.\n\n"
        "For a document that was not deleted, this undoes its last update.",
        ("handbook runbook.pdf",),
        (_BASE, _word("file", required=False)),
    ),
)

_TASK_ID = _word("task_id", metavar="ID")
_FORCE = (_flag("force", "Even if someone else has claimed it.", faces=_NO_TOOL), _IDENTITY, _IF_REVISION)
_note = partial(Argument, "note", metavar="TEXT")
_task_change = partial(_change, takes_id=True)
_FOR_USER = Argument("user_id", "The person whose conversation it is.", metavar="ID", faces=(CLI, HTTP))
_WORK = (
    Operation(
        "brief",
        "Show what an agent should know before it starts.\n\n"
        "Preferences, the last handoff, open tasks, decisions and conflicts, within --budget tokens.",
        ("--budget 800",),
        (
            _number("budget", "In tokens.", default=2000, faces=(MCP, HTTP)),
            *PROJECT,
            *_WORKTREE,
            _flag("subagent", faces=(HTTP,)),
            _list("seen", faces=(HTTP,)),
            _FOR_USER,
        ),
    ),
    Operation(
        "remind",
        arguments=(
            _word("prompt"),
            Argument("session"),
            _list("seen"),
            _number("budget", default=600),
            _flag("semantic"),
            _FOR_USER,
            *PROJECT,
        ),
    ),
    Operation("triggers", arguments=PROJECT),
    Operation("advise", arguments=(_list("triggers", required=True), _list("seen"), *PROJECT)),
    _change(
        "capture",
        arguments=(
            _word("session"),
            _list("turns", item_kind=OBJECT, required=True),
            _FOR_USER,
            _IDENTITY,
            *PROJECT,
        ),
        stores_text=True,
    ),
    _change(
        "handoff",
        "Record where the work stands, or show the last handoff.",
        (
            '--goal "Speed up checkout" --next "Index orders.user_id" \\\n'
            '    --dead-end "A bigger pool changes nothing"',
        ),
        (*HANDOFF_PARTS, _GLOBAL, *PROJECT, _IDENTITY, *_WORKTREE),
        stores_text=True,
    ),
    _change(
        "rules",
        "List the rules that you said in sessions, and accept or reject them.",
        ("", "--accept 3aaffd74 --reject 91be02c1"),
        (
            _list("accept", "Save this rule as confirmed.", metavar="ID"),
            _list("reject", "This is no rule; drop it.", metavar="ID"),
            Argument("wording", "Save the accepted rule in these words.", metavar="TEXT", faces=_NO_TOOL),
            _flag("learn", "Save the sure ones as tentative, as a hook does.", faces=_NO_TOOL),
            _IF_REVISION,
            *PROJECT,
            _IDENTITY,
        ),
    ),
    Operation(
        "told",
        "Show what hooks told a session's agent, and why. Default: the latest session.",
        ("", "5f0c2e1a"),
        (
            _word("session", required=False, metavar="[SESSION]"),
            _number("limit", "How many of the latest briefs and reminders.", default=20),
            _list("record", item_kind=OBJECT, faces=(HTTP,)),
        ),
    ),
    _change(
        "pause",
        "Stop hooks from recording and recalling, on this machine or in one session.\n\n"
        "In a conversation, type `uams pause` as the whole prompt to pause that session.",
        ("--for 2h", "--session 5f0c2e1a"),
        (
            Argument("session", "Only this session.", metavar="ID", faces=(CLI,)),
            Argument("duration", "Such as 30m, 2h or 1d. Default: until resumed.", metavar="TIME"),
        ),
        is_served=False,
    ),
    _change(
        "resume",
        "End the pause of this machine or, if there is none, the pauses of sessions.",
        ("", "--session 5f0c2e1a"),
        (Argument("session", "Only this session's.", metavar="ID"),),
        is_served=False,
    ),
    _change(
        "tasks.add",
        "Add a task to the current project.",
        ('"Add an index on orders.user_id" --type bug',),
        (
            _word("title"),
            Argument("body", "The details.", default=""),
            Argument("task_type", "Such as bug, feature or review.", metavar="TYPE", default="task"),
            _GLOBAL,
            *PROJECT,
            _IDENTITY,
        ),
        stores_text=True,
    ),
    Operation(
        "tasks.list",
        "Show the global tasks and the current project's.",
        ("--status blocked",),
        (
            Argument("status", "Default: all that are not done.", choices=(*TASK_STATUSES, "all")),
            Argument("owner", "Only this agent's.", metavar="NAME", faces=_NO_TOOL),
            _ALL_PROJECTS._replace(faces=_NO_TOOL),
            *PROJECT,
        ),
    ),
    _task_change(
        "tasks.claim",
        "Take a task, unless someone has it already.",
        ("3aaffd74 --lease 30 --ai-identity codex",),
        (
            _TASK_ID,
            Argument("lease", "After this it is open again.", NUMBER, "MINUTES", LEASE_MINUTES),
            _flag("renew", "Extend a claim of your own.", faces=_NO_TOOL),
            *_FORCE,
        ),
    ),
    _task_change(
        "tasks.release",
        "Make a task open again.",
        ('3aaffd74 --note "The migration is written, not run"',),
        (_TASK_ID, _note("How far you got."), *_FORCE),
    ),
    _task_change(
        "tasks.block",
        "Record that a task cannot go on.",
        ('3aaffd74 --note "Needs access to staging"',),
        (_TASK_ID, _note("What blocks it.", required=True), *_FORCE),
    ),
    _task_change(
        "tasks.done", "Finish a task.", ("3aaffd74",), (_TASK_ID, _note("What came of it."), *_FORCE)
    ),
)

_CLEAN = (
    Operation(
        "conflicts",
        "List memories that contradict, repeat or override each other.",
        ("", "--scope global --semantic"),
        (
            _flag("semantic", "Also use embeddings and an NLI model (slower)."),
            _scope(PROJECT_ARCHIVE, SNAPSHOT)._replace(faces=_NO_TOOL),
            *PROJECT,
            _UNREGISTERED,
        ),
    ),
    Operation("review", arguments=(_word("kind"), *_PAGE, _ALL_PROJECTS, *PROJECT)),
    _change("acknowledge", arguments=(_ENTRY_ID, _IF_REVISION), takes_id=True),
    _change(
        "resolve",
        "Settle a conflict. The answer is stored in the files.",
        ("3aaffd74 91be02c1 --keep 91be02c1", '3aaffd74 91be02c1 --merge "Port 8080; 9090 in staging."'),
        (
            _list("entry_ids", metavar="ID...", place=REST, required=True),
            Argument("keep", "The id that supersedes the others.", metavar="ID"),
            Argument("merge", "The body of a new entry that supersedes them all.", metavar="TEXT"),
            Argument(
                "title",
                "The title for --merge. Default: the one that they share, or else the start of the text.",
                faces=_NO_TOOL,
            ),
            _flag("both", "They all hold; stop reporting them."),
            _IDENTITY,
            *_PLAN,
        ),
        takes_id=True,
    ),
    _change(
        "feedback",
        "Say that a memory helped, or that it was wrong or useless.\n\n"
        "Agents are no longer told of a wrong one, and seldom of a useless one. Saying that it helped undoes "
        "both, and keeps it hot for longer.",
        ("3aaffd74", "3aaffd74 --outcome wrong"),
        (
            _ENTRY_ID,
            Argument(
                "outcome",
                "helpful (the default), wrong or useless; or one of UMP's words.",
                metavar="OUTCOME",
                default="followed",
                choices=(*PLAIN_OUTCOMES, *FEEDBACK_OUTCOMES),
            ),
            *_PLAN,
        ),
        takes_id=True,
    ),
    _change(
        "move",
        "Move a memory between global and a project, with its id and history.",
        ("3aaffd74 --global", "3aaffd74 --project-path ."),
        (_ENTRY_ID, _GLOBAL, *_PLAN, *PROJECT),
        takes_id=True,
    ),
    _change(
        "pin", "Keep a memory from ever fading.", ("3aaffd74",), (_ENTRY_ID, _IF_REVISION), takes_id=True
    ),
    _change(
        "unpin", "Let a pinned memory fade again.", ("3aaffd74",), (_ENTRY_ID, _IF_REVISION), takes_id=True
    ),
    _change(
        "decay",
        "Summarize what has not been used for long. The originals stay, and stay searchable.",
        ("", "--apply"),
        (_flag("apply", "Write the summaries and digests; without this, only show them."),),
    ),
)

_UNDO = (
    Operation(
        "origin",
        "Show who wrote a memory, from which source, and what it replaced.",
        ("3aaffd74",),
        (_ENTRY_ID,),
        takes_id=True,
    ),
    Operation(
        "history",
        "Show a memory's chain, its audit events, and its versions in git.",
        ("3aaffd74",),
        (_ENTRY_ID,),
        takes_id=True,
    ),
    _change(
        "delete",
        "Delete memories. `uams restore` brings them back, unless --hard.",
        ("3aaffd74", "--author cursor          # a preview; --yes does it", "--session 5f0c2e1a --hard"),
        (
            _list("entry_ids", metavar="[ID...]", place=REST),
            Argument("session", "A whole session, with what was learned from it.", metavar="ID"),
            Argument("author", "All that this agent wrote.", metavar="NAME"),
            Argument("user_id", "All that is about this person.", metavar="ID"),
            _ALL_USERS,
            *PROJECT,
            _flag("yes", "Delete what the preview shows. Ids need no preview."),
            _HARD,
            *_PLAN,
        ),
        takes_id=True,
    ),
    Operation(
        "trash",
        "List the deleted memories and sessions that `uams restore` can bring back.",
        ("", "--all-projects"),
        (*_PAGE, _ALL_PROJECTS, *PROJECT),
    ),
    _change(
        "restore",
        "Bring back an entry, a session, a digest's originals or a whole decay run.",
        ("3aaffd74", "run-20260508-a1b2c3"),
        (
            _word("name", metavar="ID"),
            Argument("version", "A version that `uams history` lists.", metavar="COMMIT"),
            _flag("both", "If it is superseded, what replaced it stays current too."),
            *_PLAN,
        ),
        takes_id=True,
    ),
)

_PROJECTS = (
    _change(
        "register_project",
        "Give a folder, with its subfolders and worktrees, memories of its own.",
        ("--project-path . --project-id shop",),
        (
            _folder("project_path", "Its top folder; . is this one.", required=True),
            _folder("aliases", "Another folder of it; repeatable.", LIST),
            Argument("project_id", "Default: a random one.", metavar="ID"),
        ),
        is_served=False,
    ),
    _change(
        "merge_projects",
        "Make two projects one: TARGET gets the memories and folders of SOURCE.\n\n"
        "Each is a project's id, or one of its folders. The id of SOURCE goes on working.",
        ("~/code/shop-old ~/code/shop",),
        (_word("source"), _word("target")),
        is_served=False,
    ),
)

_SHARE = (
    _change(
        "sync",
        "Exchange memories with your other machines through a git remote.",
        ("--remote git@example.com:me/memory.git   # once on each machine", ""),
        (
            Argument("remote", "A git repository for this root alone. It is remembered.", metavar="URL"),
            Argument("timeout", "For each step on the network.", NUMBER, "SECONDS", 120.0),
            _flag("sessions", "Also send raw prompts and answers, or stop that. This machine remembers it."),
        ),
        is_served=False,
    ),
)

_CHECK = (
    Operation("status", "Show the root, the identity and the projects.", ("",), (_IDENTITY,)),
    Operation("discover", "Tell an agent where the memory is and how to call it.", ("--format json",)),
    Operation(
        "stats", "Show tiers, growth and the number of conflicts.", ("",), (_flag("quick", faces=(HTTP,)),)
    ),
    _change(
        "health",
        "Name every file that has a problem.",
        ("", "--repair"),
        (_flag("repair", "Rebuild the index and clear what crashes left behind."),),
    ),
    _change(
        "index",
        "Bring the indexes up to date now, instead of at the next search.",
        ("--semantic",),
        (
            _flag("semantic", "Also fetch the model and embed what is new."),
            _flag("rebuild", "Index every file afresh. Vectors are reused."),
        ),
    ),
    Operation(
        "audit",
        "Show who changed what, and what was refused.",
        ("--outcome refused", "--entry-id 3aaffd74"),
        (
            Argument("entry_id", "Only events about this entry.", metavar="ID"),
            Argument("outcome", "Only this outcome, such as accepted, duplicate or refused."),
            Argument("operation", "Only this action, such as write, merge or delete.", metavar="NAME"),
            Argument("author", "Only what this agent or person did.", metavar="NAME"),
            Argument("project_id", "Only events in this project.", metavar="ID"),
            *(one._replace(heading=None) for one in _WHEN_AND_WHERE[:2]),
            _number("limit", "How many of the latest events.", default=50),
            _flag("titles", faces=(HTTP,)),
        ),
    ),
)

_REQUEST = (Argument("request", kind=OBJECT, required=True),)
_UMP = (
    Operation("ump.capabilities"),
    Operation("ump.recall", arguments=_REQUEST),
    Operation("ump.get", arguments=_REQUEST, takes_id=True),
    _change("ump.remember", arguments=_REQUEST, stores_text=True),
    _change("ump.revise", arguments=_REQUEST, stores_text=True, takes_id=True),
    _change("ump.forget", arguments=_REQUEST, takes_id=True),
    _change("ump.feedback", arguments=_REQUEST, takes_id=True),
)

# By their headings in `uams --help`.
SECTIONS = {
    "Find": _FIND,
    "Save": _SAVE,
    "Bring in and take out": _TRANSFER,
    "Work across agents": _WORK,
    "Keep clean": _CLEAN,
    "Trace and undo": _UNDO,
    "Set up": (),
    "Projects": _PROJECTS,
    "Share": _SHARE,
    "Check": _CHECK,
}
OPERATIONS = {operation.name: operation for section in (*SECTIONS.values(), _UMP) for operation in section}
