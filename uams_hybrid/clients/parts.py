"""The kinds of thing that we put into a client's files. Each turns a text into another, and back.

An empty text is a file that is not there. A text that cannot be edited safely raises InvalidInputError.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Any, ClassVar

from uams_hybrid.clients.configs import JsonText, Keys, MarkedBlock, Memo, TomlText
from uams_hybrid.clients.launch import (
    SEMANTIC,
    SERVER_NAME,
    Launch,
    added_flags,
    identity_in,
    is_our_hook,
    is_our_server,
)
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.text.credentials import find_credentials

_TEMPLATES = Path(__file__).with_name("templates")
_IN_MARKDOWN = MarkedBlock("<!-- {} -->")
_IN_YAML = MarkedBlock("# {}")
_NOT_OURS = "it was not written by `uams install`"


def rule(launch: Launch) -> str:
    """Return our instructions for agents. They name no client, since people link rule files together."""
    template = Template((_TEMPLATES / "rule.md").read_text("utf-8").strip())
    return template.substitute(command=launch.line([*launch.program, *launch.memory_flags]))


def document_of(path: Path, text: str, memo: Memo) -> JsonText | TomlText:
    return TomlText(text) if path.suffix == ".toml" else JsonText(text, memo)


def has_users_rules(text: str) -> bool:
    try:
        return bool(_IN_MARKDOWN.remove(text).strip())
    except InvalidInputError:
        return True


@dataclass(frozen=True)
class Part:
    """One thing of ours in one file: an MCP entry, hooks, permissions or rules."""

    kind: ClassVar[str]
    is_program: ClassVar[bool] = False
    path: Path
    # Where an earlier run may have put it, when the user's files were different.
    other_paths: tuple[Path, ...] = field(default=(), kw_only=True)
    owner: str = field(default="", kw_only=True)  # the client that it is written for, if that is another

    def add(self, text: str, memo: Memo, launch: Launch, agent: str) -> str:
        raise NotImplementedError

    def remove(self, text: str, memo: Memo) -> str:
        raise NotImplementedError

    def words(self, text: str) -> list[str]:
        """Return the command of our MCP server, if that is what this part is."""
        return []


@dataclass(frozen=True)
class Server(Part):
    """Our entry among the MCP servers of a JSON or TOML file. An existing one keeps the user's additions."""

    kind = "mcp"
    table: str = "mcpServers"
    defaults: Mapping[str, Any] = field(default_factory=dict)
    has_args: bool = True  # or else `command` is the list of all words
    needs: Mapping[str, Any] = field(default_factory=dict)  # defaults that an existing entry gets too

    def entry(self, words: list[str]) -> dict[str, Any]:
        return {"command": words[0], "args": words[1:]} if self.has_args else {"command": words}

    def words(self, text: str) -> list[str]:
        entry = document_of(self.path, text, {}).get(self._keys)
        given = [entry.get("command"), entry.get("args")] if isinstance(entry, dict) else []
        lists = [value if isinstance(value, list) else [value] for value in given]
        return [word for words in lists for word in words if isinstance(word, str)]

    def add(self, text: str, memo: Memo, launch: Launch, agent: str) -> str:
        document, words = document_of(self.path, text, memo), self.words(text)
        # The name stays if the user changed it, or if two clients share this file.
        wanted = self.entry(launch.mcp(identity_in(words) or agent) + added_flags(words))
        wanted |= {
            key: value for key, value in self.needs.items() if document.get((*self._keys, key)) is None
        }
        if document.source(self._keys) is None and document.get(self._keys) is None:
            memo.pop("server", None)
            document.put(self._keys, wanted | dict(self.defaults))
            return document.text
        if not is_our_server(words):
            sources = {key: document.source((*self._keys, key)) for key in wanted}
            # We could not give such an entry back without keeping a copy of its secret.
            if not words or find_credentials(" ".join(words)):
                raise InvalidInputError(f"it has a server named {SERVER_NAME} that was set up in another way")
            memo["server"] = sources
        elif "server" in memo:
            memo["server"] = {key: None for key in wanted if key in self.needs} | memo["server"]
        for key, value in wanted.items():
            document.put((*self._keys, key), value)
        return document.text

    def remove(self, text: str, memo: Memo) -> str:
        if not is_our_server(self.words(text)):
            return text
        document = document_of(self.path, text, memo)
        if "server" not in memo:
            document.delete(self._keys)
        for key, source in memo.pop("server", {}).items():
            if source is None:
                document.delete((*self._keys, key))
            else:
                document.restore((*self._keys, key), source)
        return document.text

    @property
    def _keys(self) -> Keys:
        return (self.table, SERVER_NAME)


@dataclass(frozen=True)
class Hooks(Part):
    """Our hook under several events. It is appended and never moved: Codex trusts hooks by their place."""

    kind = "hooks"
    events: Mapping[str, str | None]  # each with its matcher, if it is not always wanted
    defaults: Mapping[str, Any]
    windows_shell: str = "powershell"
    is_flat: bool = False  # handlers are not in groups
    has_version: bool = False

    def add(self, text: str, memo: Memo, launch: Launch, agent: str) -> str:
        document = JsonText(text, memo)
        old = (document.get((*keys, "command")) for keys in self._our_handlers(document))
        was_semantic = any(command.endswith(f" {SEMANTIC}") for command in old)
        command = launch.line(launch.hook(agent, was_semantic=was_semantic), self.windows_shell)
        if self.has_version and text and not self._our_handlers(document):
            memo["hadVersion"] = document.source(("version",)) is not None
        if self.has_version and document.source(("version",)) is None:
            document.put(("version",), 1)
        for event, pattern in self.events.items():
            ours = [keys for keys in self._our_handlers(document) if keys[1] == event]
            matcher = {"matcher": pattern} if pattern else {}
            handler = {"command": command, **self.defaults}
            if not ours:
                group = handler | matcher if self.is_flat else matcher | {"hooks": [handler]}
                groups = document.get(("hooks", event))
                document.put(("hooks", event, len(groups) if isinstance(groups, list) else 0), group)
            for keys in ours:
                document.put((*keys, "command"), command)
                if pattern and self._is_alone(document, keys):
                    document.put((*keys[:3], "matcher"), pattern)
        return document.text

    def remove(self, text: str, memo: Memo) -> str:
        document = JsonText(text, memo)
        if not (ours := self._our_handlers(document)):
            return text
        for keys in reversed(ours):
            document.delete(keys[:3] if self._is_alone(document, keys) else keys)
        # In a file that we made, the version stays for hooks that the user has added.
        if self.has_version and document.text and not memo.get("hadVersion", document.get(("hooks",))):
            document.delete(("version",))
        return document.text

    def _is_alone(self, document: JsonText, handler: Keys) -> bool:
        return self.is_flat or len(document.get(handler[:-1])) == 1

    def _our_handlers(self, document: JsonText) -> list[Keys]:
        events = document.get(("hooks",))
        places: list[tuple[Keys, Any]] = [
            (("hooks", event, at), group)
            for event, groups in (events.items() if isinstance(events, dict) else ())
            for at, group in _objects(groups)
        ]
        if not self.is_flat:
            places = [
                ((*keys, "hooks", at), handler)
                for keys, group in places
                for at, handler in _objects(group.get("hooks"))
            ]
        return [keys for keys, handler in places if is_our_hook(handler.get("command"))]


@dataclass(frozen=True)
class HookList(Part):
    """A file of hooks in Kiro's form, which is ours as a whole."""

    kind = "hooks"
    events: tuple[str, ...]
    seconds: int

    def add(self, text: str, memo: Memo, launch: Launch, agent: str) -> str:
        if self.remove(text, memo):
            raise InvalidInputError(_NOT_OURS)
        command = launch.line(launch.hook(agent, was_semantic=f' {SEMANTIC}"' in text), "powershell")
        rest = {"action": {"type": "command", "command": command}, "timeout": self.seconds}
        hooks = [{"name": f"{SERVER_NAME} {event}", "trigger": event, **rest} for event in self.events]
        wanted = {"version": "v1", "hooks": hooks}
        return json.dumps(wanted, ensure_ascii=False, indent=2) + "\n"

    def remove(self, text: str, memo: Memo) -> str:
        actions = [hook.get("action") for _, hook in _objects(JsonText(text, {}).get(("hooks",)))]
        commands = [action.get("command") if isinstance(action, dict) else None for action in actions]
        return "" if commands and all(map(is_our_hook, commands)) else text


@dataclass(frozen=True)
class Script(Part):
    """A program that is named after its event, as Cline wants its hooks."""

    kind = "hooks"
    is_program = True
    _MARK: ClassVar[str] = "# Written by `uams install`, which may replace it.\n"

    def add(self, text: str, memo: Memo, launch: Launch, agent: str) -> str:
        if self.remove(text, memo):
            raise InvalidInputError(_NOT_OURS)
        command = launch.line(launch.hook(agent, was_semantic=f" {SEMANTIC}\n" in text), "powershell")
        if self.path.suffix == ".ps1":
            return f"{self._MARK}{command}\n"
        return f"#!/bin/sh\n{self._MARK}exec {command}\n"

    def remove(self, text: str, memo: Memo) -> str:
        return "" if text.removeprefix("#!/bin/sh\n").startswith(self._MARK) else text


@dataclass(frozen=True)
class Permissions(Part):
    """Claude Code's rules for tools that it may call without asking. Those that the user had stay."""

    kind = "permissions"
    tools: tuple[str, ...]
    _KEYS: ClassVar[Keys] = ("permissions", "allow")

    def add(self, text: str, memo: Memo, launch: Launch, agent: str) -> str:
        document = JsonText(text, memo)
        rules = document.get(self._KEYS)
        rules = rules if isinstance(rules, list) else []
        memo.setdefault("allowed", [tool for tool in self.tools if tool in rules])
        for at, tool in enumerate((tool for tool in self.tools if tool not in rules), len(rules)):
            document.put((*self._KEYS, at), tool)
        return document.text

    def remove(self, text: str, memo: Memo) -> str:
        document, theirs = JsonText(text, memo), memo.pop("allowed", ())
        rules = document.get(self._KEYS)
        listed = enumerate(rules if isinstance(rules, list) else ())
        ours = [at for at, rule in listed if rule in self.tools and rule not in theirs]
        for at in reversed(ours):
            document.delete((*self._KEYS, at))
        return document.text if ours else text


@dataclass(frozen=True)
class Rules(Part):
    """Our block of instructions in a Markdown file."""

    kind = "rules"
    front_matter: str = ""  # of a file that is there for our block alone

    def add(self, text: str, memo: Memo, launch: Launch, agent: str) -> str:
        return _IN_MARKDOWN.put(text or self._heading, rule(launch))

    def remove(self, text: str, memo: Memo) -> str:
        rest = _IN_MARKDOWN.remove(text)
        return "" if rest == self._heading else rest

    @property
    def _heading(self) -> str:
        return self.front_matter and f"---\n{self.front_matter}\n---\n"


@dataclass(frozen=True)
class Plugin(Part):
    """A JavaScript file that calls `uams hook` for OpenCode, which has no command hooks."""

    kind = "hooks"

    def add(self, text: str, memo: Memo, launch: Launch, agent: str) -> str:
        if self.remove(text, memo):
            raise InvalidInputError(_NOT_OURS)
        source = (_TEMPLATES / "opencode.js").read_text("utf-8")
        words = launch.hook(agent, was_semantic=f'"{SEMANTIC}"]' in text)
        return source.replace('["uams", "hook"]', json.dumps(words, ensure_ascii=False))

    def remove(self, text: str, memo: Memo) -> str:
        return "" if text.startswith("// Written by `uams install`") else text


@dataclass(frozen=True)
class Patch(Part):
    """Our server as one item in DSH's list of patches, whose `!!js` tags we can check but not load."""

    kind = "mcp"
    _EMPTY_LIST: ClassVar[str] = "#uams "  # comments out a `[]`, which no item may follow

    def add(self, text: str, memo: Memo, launch: Launch, agent: str) -> str:
        text = re.sub(r"(?m)^(?=\[ *\])", self._EMPTY_LIST, text)
        command, *args = launch.mcp(agent)
        config = {"serverName": SERVER_NAME, "transport": "stdio", "command": command, "args": args}
        item = {"id": f"mcp-{SERVER_NAME}", "name": "@deepseek-ai/dsh-mcp-client", "config": config}
        indent = " " * _list_indent(text)
        text = _IN_YAML.put(text, f"{indent}- insert:\n{indent}    - {json.dumps(item, ensure_ascii=False)}")
        _list_indent(text)  # refuses a result that is no longer a list
        return text

    def remove(self, text: str, memo: Memo) -> str:
        rest = _IN_YAML.remove(text)
        if re.search(r"(?m)^ *- ", rest):
            return re.sub(rf"(?m)^{self._EMPTY_LIST}\[.*\n?", "", rest)
        return re.sub(rf"(?m)^{self._EMPTY_LIST}(?=\[)", "", rest)

    def words(self, text: str) -> list[str]:
        with suppress(ValueError, KeyError, TypeError):
            for line in re.findall(rf'{{"id": "mcp-{SERVER_NAME}".*', text):
                config = json.loads(line)["config"]
                return [config["command"], *config["args"]]
        return []


def _objects(items: object) -> list[tuple[int, dict[str, Any]]]:
    return [pair for pair in enumerate(items if isinstance(items, list) else ()) if isinstance(pair[1], dict)]


def _list_indent(text: str) -> int:
    """Return the column of the dashes of a YAML list, and refuse any other YAML."""
    import yaml

    try:
        node = yaml.compose(text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise InvalidInputError(
            f"it is not valid YAML{f' at line {mark.line + 1}' if mark else ''}"
        ) from error
    if node is None or node.start_mark.index == node.end_mark.index:
        return 0
    if not isinstance(node, yaml.SequenceNode) or node.flow_style:
        raise InvalidInputError("it is not a YAML list with one patch after each dash")
    return int(node.start_mark.column)
