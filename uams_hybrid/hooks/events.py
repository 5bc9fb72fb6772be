"""Reading a client's event: one form for all clients' payloads, and the turns that an event adds.

Some things are told by no event, but only by the client's transcript, so the end of that is read too.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.hooks import dialects
from uams_hybrid.hooks.dialects import DIALECTS
from uams_hybrid.hooks.state import State
from uams_hybrid.messages import option
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.privacy.pauses import command_in, was_paused
from uams_hybrid.sessions.steps import (
    Call,
    Fields,
    LoggedStep,
    Step,
    content_blocks,
    first_text,
    is_unattended_entrypoint,
    utterances_of,
    value_at,
)
from uams_hybrid.sessions.turns import AUTOMATED, USER, Turn, make_turns
from uams_hybrid.store.checkouts import top_of, worktree_of
from uams_hybrid.store.told import checksum
from uams_hybrid.text.decoding import decode
from uams_hybrid.times import utc_now

START, PROMPT, ANSWER, COMPACTION, END = "start", "prompt", "answer", "compaction", "end"
BEFORE_TOOL, TOOL, TOOL_FAILURE, SUBAGENT_START = "before tool", "tool", "tool failure", "subagent start"

_EVENTS = {
    START: "SessionStart agentSpawn TaskStart TaskResume agent_start agent_resume",
    PROMPT: "UserPromptSubmit beforeSubmitPrompt BeforeAgent prompt_submit pre_user_prompt",
    BEFORE_TOOL: "PreToolUse",
    TOOL: "PostToolUse AfterTool tool_result post_write_code post_mcp_tool_use",
    TOOL_FAILURE: "PostToolUseFailure",
    SUBAGENT_START: "SubagentStart",
    ANSWER: "Stop afterAgentResponse AfterAgent TaskComplete agent_end post_cascade_response",
    COMPACTION: "PreCompact PreCompress PostCompact PostCompaction pre_compact",
    END: "SessionEnd",
}
# By lower-case name, since some clients spell the same names with a small first letter.
_KINDS = {name: kind for kind, names in _EVENTS.items() for name in names.lower().split()}
_ID_KEYS = ("tool_use_id", "prompt_id", "turn_id", "generation_id", "timestamp")
_PROMPT_START = 200  # characters that are compared; Claude Code lists a long scheduled prompt cut short
_MAX_PROMPT_IDS = 20
_MAX_TRANSCRIPT_BYTES = 4 * 2**20
_LOOK_BACK_BYTES = 2**16
_LOG_WAIT_SECONDS = 1.0
# Each transcript line that can hold a missed step has one of these, so most events parse no line at all.
_MISSED_STEP_SIGNS = (
    b'"is_error"',
    b'"answers"',
    b" answered",
    b'"holdsPersonsWords"',
    b'"promptSource"',
    b'"turnOrigin"',
)


class Event:
    """What a client sends a hook. `kind` is None for an event that we ignore."""

    def __init__(self, data: bytes, agent: str) -> None:
        payload = next(_json_objects([decode(data)[0]]), None)
        if payload is None or agent not in DIALECTS:
            expected = "`uams hook` takes a JSON object on standard input, and as " + option("agent")
            raise InvalidInputError(expected + f" one of {', '.join(DIALECTS)}")
        self.agent = dialects.host_of(payload, agent)
        self.dialect = DIALECTS[self.agent]
        self.payload = dialects.translated(payload, self.dialect)
        self.name = self.text("hook_event_name")
        self.kind = _KINDS.get(self.name.lower())
        self.is_heard = {"*", self.name.lower()}.isdisjoint(self.dialect.unheard)  # it takes context from us
        if (self.name, self.text("trigger")) == ("PreCompress", "auto"):
            # Gemini CLI sends it before every call of the model, whether or not it compresses.
            self.kind = None
        if self.kind in (BEFORE_TOOL, SUBAGENT_START) and not self.is_heard:
            self.kind = None  # they store nothing
        if agent == "claude" != self.agent and dialects.has_installed_hooks(self.agent):
            self.kind = None  # it runs Claude Code's hooks beside its own
        self.subagent = self.text("agent_id")[:200]  # its events come under the session of its parent
        self.session = (self.text("session_id") or "unknown")[:200]
        self.key = self.text(*_ID_KEYS)

    @property
    def folder(self) -> str:
        """The folder that the user works in. Some clients run hooks elsewhere, and may name none."""
        if roots := self._workspace_roots():
            return roots[0]
        if not self.dialect.runs_in_project:
            return self.text("project_folder") or os.path.expanduser("~")
        return self.text("cwd") or os.getcwd()

    @property
    def folders(self) -> set[str]:
        """All folders of the session: it may have several, or have left the one in which it started."""
        return {self.folder, *self._workspace_roots(), os.environ.get("CLAUDE_PROJECT_DIR") or self.folder}

    def text(self, *keys: str) -> str:
        return first_text(self.payload, *keys)

    def answer(self, context: str) -> str:
        """Return what to print so that the client adds `context`, which may be empty, to the model's."""
        return dialects.worded(self.dialect, self.name, context if self.is_heard else "")

    def _workspace_roots(self) -> list[str]:
        roots = self.payload.get("workspace_roots")
        named = [root for root in roots if isinstance(root, str)] if isinstance(roots, list) else []
        # On Windows, Cursor writes /c:/code.
        return [root.lstrip("/") if root[2:3] == ":" else root for root in named]


def logged_prompt(event: Event) -> Event | None:
    """Return an event for the latest prompt in the log of Cline's command-line program, which sends none."""
    if event.name not in ("agent_start", "agent_resume", "tool_result", "agent_end") or event.subagent:
        return None
    from uams_hybrid.config import cline_sessions
    from uams_hybrid.imports.histories import cline

    name = os.path.basename(event.session)
    if not (prompts := cline.logged_prompts(cline_sessions() / name / f"{name}{cline.MESSAGES}")):
        return None
    step = prompts[-1].step
    fields = {
        "hookName": "prompt_submit",
        "userPromptSubmit": {"prompt": step.prompt},
        "logged_as": f"{len(prompts)} {_fingerprint(step.prompt)}",
        "logged_at": prompts[-1].time,
        "is_background_agent": step.is_unattended,
    }
    return Event(json.dumps(event.payload | fields).encode(), event.agent)


def is_stale_prompt(event: Event, state: State) -> bool:
    """Tell a prompt from Cline's log that was handled already, or was typed in a pause."""
    if event.name != "prompt_submit":
        return False
    own, logged = (
        _fingerprint(_unwrapped(event.text("prompt"), event.dialect.prompt_tags)),
        event.text("logged_as"),
    )
    before, state.logged_prompt = state.logged_prompt, logged or own
    if not logged or before in (logged, own):
        return bool(logged)
    is_paused = was_paused(event.session, event.text("logged_at")) and not command_in(event.text("prompt"))
    state.is_muted = state.is_muted or is_paused
    return is_paused


def turns_of(event: Event, exclusions: Exclusions, state: State) -> list[Turn]:
    """Return the event's turns, sanitized, and after them any that only the transcript tells of."""
    top, is_unattended = top_of(event.folder), _is_unattended(event, state)

    def turns(step: Step, key: str, corrects: str | None = None) -> list[Turn]:
        if not (said := utterances_of(step, state, exclusions, top)):
            return []
        return make_turns(said, utc_now(), key, worktree_of(top), state.is_unattended, corrects)

    step = _step_of(event, state, is_unattended=is_unattended or _is_scheduled(event, state))
    missed: list[Turn] = []
    for logged, is_prompt in _missed_steps(event, state) if event.agent == "claude" else ():
        if (logged.folder and exclusions.cover(logged.folder)) or was_paused(event.session, logged.time):
            continue
        if not is_prompt:
            missed += turns(logged.step._replace(is_unattended=is_unattended), logged.key)
        elif event.kind == PROMPT and _fingerprint(logged.step.prompt) == _fingerprint(step.prompt):
            step = step._replace(
                is_from_agent=True, is_unattended=step.is_unattended or logged.step.is_unattended
            )
        elif state.typed == _fingerprint(logged.step.prompt):
            # The line came too late for its own event, which stored the prompt as the person's.
            missed += turns(logged.step, logged.key, corrects=USER)
    own = turns(step, event.key)  # made last, so that it has the latest time and is stored last
    if event.kind == PROMPT and not event.subagent:
        state.typed = _fingerprint(step.prompt) if own and own[0]["role"] != AUTOMATED else ""
    return own + missed


def _step_of(event: Event, state: State, *, is_unattended: bool) -> Step:
    step, dialect = Step(is_from_agent=bool(event.subagent), is_unattended=is_unattended), event.dialect
    if event.kind == PROMPT:
        return step._replace(prompt=_unwrapped(event.text("prompt"), dialect.prompt_tags))
    if event.kind == ANSWER:
        answer = event.text("last_assistant_message")
        if dialect.answer_heading:
            answer = answer.rpartition(dialect.answer_heading)[2]
        if dialect.logs_answer and not (answer or event.subagent):
            answer = _logged_answer(event.text("transcript_path"), state)
        return step._replace(answer=answer)
    if event.kind not in (TOOL, TOOL_FAILURE) or event.payload.get("is_interrupt"):
        return step
    response = event.payload.get("tool_response")
    output = response if isinstance(response, str) else first_text(response, "output")
    code = _codex_exit_code(event) if event.agent == "codex" else None
    if dialect.exit_words:
        code, output = _split_off_exit_code(output, dialect.exit_words)
        response = response if code is None else output
    error = event.text("error") if event.kind == TOOL_FAILURE else None
    if event.payload.get("success") is False or value_at(response, "success") is False:
        error = first_text(response, "error") or output
    call = Call(
        event.text("tool_name"),
        event.payload.get("tool_input"),
        response,
        error,
        code,
        needs_exit_code=dialect.needs_exit_code,
        folder=event.text("cwd") or event.folder,
    )
    return step._replace(call=call)


def _unwrapped(prompt: str, tags: Iterable[str]) -> str:
    for tag in tags:
        if prompt.lstrip().startswith((f"<{tag}>", f"<{tag} ")) and f"</{tag}>" in prompt:
            return prompt.partition(">")[2].rpartition(f"</{tag}>")[0]
    return prompt


def _split_off_exit_code(output: str, exit_words: Iterable[str]) -> tuple[int | None, str]:
    """Return the exit code that the last or the first line of a command's output gives, and the rest."""
    before, _, last = output.strip().rpartition("\n")
    first, _, after = output.strip().partition("\n")
    for line, rest in ((last, before), (first, after)):
        for words in exit_words:
            number = "".join(line[-200:].lower().partition(words)[2].lstrip(":").split()[:1]).rstrip(".)>")
            if number.removeprefix("-").isdecimal():
                return int(number), rest
    return None, output


def _logged_answer(path: str, state: State) -> str:
    """Return the final answer from Copilot's transcript, which gets it a moment after the event."""
    until = time.monotonic() + _LOG_WAIT_SECONDS
    while os.path.isfile(path):
        data, end = _read_tail(path, state.read_to)
        lines = _json_objects(text for text in reversed(data.splitlines()) if b'.message"' in text)
        own = (line for line in lines if not line.get("agentId"))
        last = next((line for line in own if line.get("type") in ("user.message", "assistant.message")), {})
        if last.get("type") == "assistant.message" and not value_at(last.get("data"), "toolRequests"):
            state.read_to = end
            return first_text(last.get("data"), "content")
        if time.monotonic() > until:
            break
        time.sleep(0.05)
    return ""


def _is_unattended(event: Event, state: State) -> bool:
    """Tell whether a program runs the whole session."""
    if setting := os.environ.get("UAMS_UNATTENDED"):
        return setting.lower() not in ("0", "false", "no")
    # Any program that Claude Code starts inherits these variables, so they count for no other client.
    if event.agent == "claude":
        attended = os.environ.get("CLAUDE_CODE_SESSION_ATTENDED")
        entrypoint = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "")
        return attended == "0" if attended else is_unattended_entrypoint(entrypoint)
    if event.agent in ("cursor", "cline"):
        state.is_background = state.is_background or event.payload.get("is_background_agent") is True
        return state.is_background
    if event.agent == "codex" and event.kind == PROMPT and os.path.isfile(event.text("transcript_path")):
        from uams_hybrid.sessions.transcripts import is_unattended_session

        with suppress(OSError), open(event.text("transcript_path"), "rb") as file:
            first = next(_json_objects([file.readline(_MAX_TRANSCRIPT_BYTES)]), {})
            return is_unattended_session(first.get("payload"))
    return False


def _is_scheduled(event: Event, state: State) -> bool:
    """Tell a scheduled prompt. Claude Code sends it like a typed one, but lists it with earlier answers."""
    if isinstance(listed := event.payload.get("session_crons"), list):
        state.scheduled = [_fingerprint(first_text(job, "prompt")) for job in listed]
    return event.kind == PROMPT and _fingerprint(event.text("prompt")) in state.scheduled


def _fingerprint(prompt: str) -> str:
    return checksum(prompt.strip()[:_PROMPT_START])


def _missed_steps(event: Event, state: State) -> Iterator[tuple[LoggedStep, bool]]:
    """Yield the steps that Claude Code has logged since the last event, and sends no event for.

    Each comes with True if it is a prompt that no person sent, or False if it is the result of a tool's call,
    such as the person's words on refusing it. Only steps under a prompt that we captured count: capture may
    have been off during the others.
    """
    prompt_id, path, read_to = event.text("prompt_id"), event.text("transcript_path"), state.read_to
    if event.kind == START:
        # What a resumed session said before is for `uams import`.
        if event.text("source") in ("resume", "fork"):
            state.read_to = _read_tail(path, read_to)[1]
        return
    data, state.read_to = _read_tail(path, read_to)
    lines = data.splitlines()
    if prompt_id and event.kind == PROMPT:
        state.prompt_ids = [*state.prompt_ids, prompt_id][-_MAX_PROMPT_IDS:]
        if (encoded_id := prompt_id.encode(errors="replace")) not in data:
            # The prompt's own line may have been written before the last event.
            earlier = _read_tail(path, max(read_to - _LOOK_BACK_BYTES, 0))[0].splitlines()
            lines += (text for text in earlier if encoded_id in text)
    for line in _json_objects(text for text in lines if any(sign in text for sign in _MISSED_STEP_SIGNS)):
        if line.get("type") != "user" or line.get("promptId", "") not in ("", prompt_id, *state.prompt_ids):
            continue
        from uams_hybrid.sessions.transcripts import claude_steps

        is_result = any(block.get("type") == "tool_result" for block in content_blocks(line.get("message")))
        for logged in claude_steps([(0, line)], event.session):
            step = logged.step
            has_words = step.prompt or (step.call and step.call.tool)
            if has_words if is_result else step.is_from_agent:
                yield logged, not is_result


def _codex_exit_code(event: Event) -> int | None:
    """Return the exit code of the event's command, which Codex tells only its transcript."""
    call_id = event.text("tool_use_id").encode(errors="replace")
    lines = _read_tail(event.text("transcript_path"), 0)[0].splitlines() if call_id else []
    for line in _json_objects(text for text in reversed(lines) if b'"exit_code"' in text and call_id in text):
        with suppress(ValueError, KeyError, TypeError):
            return int(line["payload"]["item"]["exit_code"])
    return None


def _read_tail(path: str, start: int) -> tuple[bytes, int]:
    """Return the file from `start`, and where to go on: a last line that is not yet whole is read again."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            size = os.path.getsize(path)
            start = file.seek(max(start if start <= size else 0, size - _MAX_TRANSCRIPT_BYTES))
            data = file.read(_MAX_TRANSCRIPT_BYTES)
            return data, start + data.rfind(b"\n") + 1
    return b"", start


def _json_objects(texts: Iterable[str | bytes]) -> Iterator[Fields]:
    """Yield those of the texts that are JSON objects, parsed."""
    for text in texts:
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(text), dict):
                yield value
