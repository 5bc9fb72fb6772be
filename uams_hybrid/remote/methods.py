"""The methods of `Memory` that the server offers as `POST /api/<method>`, and their arguments.

Nothing else can be called, and no argument here is a path or a URL that the server would open.
"""

from __future__ import annotations

from typing import NamedTuple

IDENTITY_HEADER = "Uams-Identity"
PROJECT_HEADER = "Uams-Project"
READ_ONLY_HEADER = "Uams-Read-Only"
USAGE_HEADER = "Uams-Usage"
# Stands for `project_path` and `workspace_path`, which the client turns into the name of a repository.
REPOSITORY = "repository"


class Method(NamedTuple):
    positional: tuple[str, ...] = ()  # a name with * takes all the rest
    keywords: tuple[str, ...] = ()
    writes: bool = False  # only to choose its queue; what a caller may do is decided in the library

    @property
    def arguments(self) -> tuple[str, ...]:
        return (*(name.lstrip("*") for name in self.positional), *self.keywords)


def _reading(positional: str = "", keywords: str = "") -> Method:
    return Method(tuple(positional.split()), tuple(keywords.split()))


def _writing(positional: str = "", keywords: str = "") -> Method:
    return _reading(positional, keywords)._replace(writes=True)


_PROJECT = f"project_id {REPOSITORY}"
_HISTORY = "as_of include_archived include_superseded include_expired"
_FILTERS = "user_id all_users memory_type confidence subject source tags since until"
_SELECTION = f"scope allow_unregistered {_PROJECT} {_FILTERS} {_HISTORY}"
_SETTLING = _writing("task_id", "note force identity")

METHODS = {
    "search": _reading("query", f"kb limit semantic rerank explain min_relevance {_SELECTION}"),
    "list": _reading("", f"limit offset author tier include_chatter {_SELECTION}"),
    "chat": _reading("question", f"limit semantic min_relevance kb scope user_id all_users {_PROJECT}"),
    "extract": _reading("text", "answer"),
    "read": _reading("", f"scope archive_query originals {_PROJECT} {_HISTORY}"),
    "export": _reading("", f"is_global {_PROJECT}"),
    "get": _reading("entry_id"),
    "write": _writing(
        "title body",
        "memory_type subject tags source confidence valid_until supersedes user_id register_project identity "
        + _PROJECT,
    ),
    "add": _writing(
        "text",
        "answer title memory_type subject tags source valid_until supersedes user_id is_global identity "
        + _PROJECT,
    ),
    "archive": _writing("entry_id", _PROJECT),
    "conflicts": _reading("", f"semantic scope allow_unregistered {_PROJECT}"),
    "resolve": _writing("*entry_ids", "keep merge title both identity"),
    "feedback": _writing("entry_id outcome"),
    "pin": _writing("entry_id"),
    "unpin": _writing("entry_id"),
    "decay": _writing("", "apply"),
    "delete": _writing("*entry_ids", f"author user_id all_users yes hard {_PROJECT}"),
    "restore": _writing("name", "version"),
    "origin": _reading("entry_id"),
    "history": _reading("entry_id"),
    "stats": _reading(),
    "audit": _reading("", "entry_id outcome limit"),
    "status": _reading("", "identity"),
    "discover": _reading(),
    "health": _writing("", "repair"),
    "index": _writing("", "semantic rebuild"),
    "brief": _reading("", f"budget branch worktree {_PROJECT}"),
    "remind": _reading("prompt", f"session seen budget {_PROJECT}"),
    "capture": _writing("session turns", f"identity {_PROJECT}"),
    "handoff": _writing(
        "", f"goal done dead_ends open_questions next_steps is_global identity branch worktree {_PROJECT}"
    ),
    "tasks.add": _writing("title body", f"task_type is_global identity {_PROJECT}"),
    "tasks.list": _reading("", f"status owner {_PROJECT}"),
    "tasks.claim": _writing("task_id", "lease renew force identity"),
    "tasks.release": _SETTLING,
    "tasks.block": _SETTLING,
    "tasks.done": _SETTLING,
    "kb.create": _writing("name", "description"),
    "kb.list": _reading("", "limit offset"),
    "kb.remove": _writing("name", "hard yes"),
    "kb.list_files": _reading("kb", "limit offset"),
    "kb.get_file": _reading("kb file", "page"),
    "kb.delete_file": _writing("kb file", "hard"),
    "kb.restore": _writing("kb file"),
    "ump.capabilities": _reading(),
    **dict.fromkeys(("ump.recall", "ump.get"), _reading("request")),
    **dict.fromkeys(("ump.remember", "ump.revise", "ump.forget", "ump.feedback"), _writing("request")),
}
