"""JOINED"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from uams_hybrid.sessions.turns import Call, Step, first_text, is_unattended_entrypoint, part_of

# JOINED: A step of a session as its transcript holds it.


Fields = dict[str, Any]
Lines = Iterable[tuple[int, Fields]]  # each with its number


class Logged(NamedTuple):
    line: int
    step: Step
    name: str  # the same in each import, so the turn's id is derived from it
    key: str  # the id of the event that a hook was given
    time: str
    folder: str
    branch: str = ""


def text_in(message: object) -> str:
    """Return the texts of a message or a tool's result, without thinking, pictures and calls."""
    content = message.get("content") if isinstance(message, dict) else None
    if isinstance(content, str):
        return content.strip()
    texts = (block for block in blocks_in(message) if str(block.get("type")).lower().endswith("text"))
    return "\n\n".join(filter(None, (first_text(block, "text").strip() for block in texts)))


def blocks_in(message: object) -> list[Fields]:
    content = message.get("content") if isinstance(message, dict) else None
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


# JOINED: The steps in a transcript of Claude Code.


_NOT_SAID = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_REFUSALS = ("The user doesn't want", "The user does not want", "User rejected", "Permission for this tool")
_WORDS_FOLLOW = r"(?i)the user said:|reason for the rejection:"
_NOT_RUN = ("<tool_use_error>", "[Request interrupted", "Permission to use", "Claude requested permissions")
_ANSWERED = ("User has answered", "Your questions have been answered")
_SENDERS = {"scheduled", "peer", "task_notification", "task-notification", "coordinator", "channel"}
_ASKING = "AskUserQuestion"


def claude_steps(lines: Lines, session: str) -> list[Logged]:
    reader = _Reader(session)
    for number, line in lines:
        if not line.get("isSidechain"):
            reader.read(number, line)
        else:
            reader.count(line)
    return reader.finished()


class _Reader:
    def __init__(self, session: str) -> None:
        self._session = session
        self._steps: list[Logged | None] = []
        self._calls: dict[str, tuple[str, object, str]] = {}  # by id: the tool, its input and the folder
        self._queued: list[tuple[str, int]] = []  # each text, and where it stands among the steps
        self._answers: list[Logged] = []  # since the last call; final unless another follows
        self._messages = 0
        self._prompt_id = self._folder = self._branch = self._entrypoint = ""

    def finished(self) -> list[Logged]:
        self._end_answer()
        return [step for step in self._steps if step]

    def count(self, line: Fields) -> bool:
        """Tell whether a line is a plain message. One that has no id of its own is known by its number."""
        message = part_of(line, "message")
        is_said = not any(map(line.get, _NOT_SAID)) and message.get("model") != "<synthetic>"
        is_message = line.get("type") in ("user", "assistant") and is_said and bool(text_in(message))
        self._messages += is_message
        return is_message

    def read(self, number: int, line: Fields) -> None:
        self._prompt_id = first_text(line, "promptId") or self._prompt_id
        self._folder = first_text(line, "cwd") or self._folder
        self._branch = first_text(line, "gitBranch") or self._branch
        self._entrypoint = first_text(line, "entrypoint") or self._entrypoint
        is_message = self.count(line)
        name = (
            first_text(line, "uuid")
            or f"{self._session}:{self._messages if is_message else f'line {number}'}"
        )
        # Where HEAD names a commit, the client logs that word as the branch.
        branch = "" if self._branch == "HEAD" else self._branch
        step = Step(is_unattended=is_unattended_entrypoint(self._entrypoint))
        here = Logged(
            number, step, name, self._prompt_id, first_text(line, "timestamp"), self._folder, branch
        )
        kind, attachment = line.get("type"), part_of(line, "attachment")
        if kind == "assistant":
            self._assistant(here, part_of(line, "message"), is_said=is_message)
        elif kind == "user":
            self._user(here, line, is_said=is_message)
        elif kind == "queue-operation":
            self._queue(here, line)
        elif attachment.get("type") == "queued_command" and attachment.get("commandMode") != "bash":
            text = text_in({"content": attachment.get("prompt")})
            # It stays where it was typed, which is also when a hook is told of it.
            at = next((at for queued, at in self._queued if queued == text), len(self._steps))
            self._queued = [pair for pair in self._queued if pair[1] != at]
            self._steps[at : at + 1] = [_prompted(here, text, attachment)]

    def _assistant(self, here: Logged, message: Fields, *, is_said: bool) -> None:
        calls = [block for block in blocks_in(message) if block.get("type") == "tool_use"]
        for call in calls:
            self._calls[first_text(call, "id")] = first_text(call, "name"), call.get("input"), here.folder
        if calls or message.get("stop_reason") == "tool_use":
            self._answers = []
        elif is_said:
            self._answers.append(here._replace(step=here.step._replace(answer=text_in(message))))

    def _end_answer(self) -> None:
        self._steps += self._answers
        self._answers = []

    def _user(self, here: Logged, line: Fields, *, is_said: bool) -> None:
        self._end_answer()
        message, text = part_of(line, "message"), text_in(line.get("message"))
        for result in blocks_in(message):
            if result.get("type") == "tool_result":
                key = first_text(result, "tool_use_id")
                call = self._calls.pop(key, ("", None, here.folder))
                step = _ended(here.step, result, line, Call(call[0], call[1], folder=call[2]))
                self._steps.append(here._replace(step=step, name=key or f"{here.name}/result", key=key))
                here = here._replace(key=key)  # of what the person says on allowing the call
        # Of the lines that are flagged as the client's, these start a turn and so reach a hook.
        is_sent = line.get("promptSource") == "system" or first_text(line, "turnOrigin") in _SENDERS
        if text and (is_said or is_sent):
            self._unqueue(text)
            self._steps.append(_prompted(here, text, line))

    def _queue(self, here: Logged, line: Fields) -> None:
        """Some releases keep a prompt that was typed during a turn only in these lines."""
        text, operation = text_in(line), line.get("operation")
        if operation == "enqueue" and text:
            self._end_answer()
            self._queued.append((text, len(self._steps)))
            name = f"{self._session}:queued {here.time or here.line}"
            self._steps.append(_prompted(here._replace(name=name), text, line))
        elif operation == "popAll":
            self._unqueue(text)  # taken back into the prompt's box

    def _unqueue(self, sent: str) -> None:
        """Drop the queued prompts that were sent as a line of their own after all, alone or together."""
        for text, at in self._queued:
            is_command = text.startswith("/") and f">{text.split()[0]}</command-name>" in sent
            if is_command or f"\n{text}\n" in f"\n{sent}\n":
                self._steps[at] = None
        self._queued = []


def _prompted(here: Logged, text: str, fields: Fields) -> Logged:
    origins = {first_text(fields, "turnOrigin"), first_text(fields.get("origin"), "kind")}
    is_scheduled = "scheduled" in origins or "scheduledTaskId" in fields
    is_sent = fields.get("promptSource") == "system" or fields.get("isMeta") or origins & _SENDERS
    is_unattended = here.step.is_unattended or is_scheduled
    if "human" in origins and not is_scheduled:
        is_sent = is_unattended = False
    return here._replace(step=Step(text, is_from_agent=bool(is_sent), is_unattended=is_unattended))


def _ended(step: Step, result: Fields, line: Fields, call: Call) -> Step:
    """Return the call that a result ends or, if the person refused it, what they said."""
    text, response = text_in(result), line.get("toolUseResult")
    if result.get("is_error"):
        if text.startswith(_REFUSALS) or line.get("toolDenialKind"):
            return step._replace(prompt=first_text(line, "userFeedback") or _words_of_refusal(text))
        return step if text.startswith(_NOT_RUN) else step._replace(call=call._replace(error=text))
    if isinstance(response, dict) and response.get("interrupted"):
        return step
    # A hook may read a result without the line of its call.
    if call.tool == _ASKING or not call.tool:
        if not isinstance(response, dict) and text.startswith(_ANSWERED):
            response = {"answers": _answers_in(text)}
        call = call._replace(tool=_ASKING if part_of(response, "answers") else call.tool)
    return step._replace(call=call._replace(response=response if isinstance(response, dict) else None))


def _answers_in(text: str) -> dict[str, str]:
    """Read `"Question?"="Answer", "Another?"="Answer"`, in which quotes are not escaped."""
    answers: dict[str, str] = {}
    question = None
    for piece in text.partition('"')[2].rpartition('"')[0].split('", "'):
        asked, is_pair, answer = piece.partition('"="')
        if is_pair:
            question, answers[asked] = asked, answer
        elif question is not None:
            answers[question] += f'", "{piece}'
    return answers


def _words_of_refusal(text: str) -> str:
    mark = re.search(_WORDS_FOLLOW, text[:500]) if text.startswith(_REFUSALS) else None
    words = text[mark.end() :].partition("\n\nNote: The user's next message")[0].strip() if mark else ""
    return "" if words.startswith("The user wants to clarify") else words


# JOINED: The steps in a transcript of Codex.


_PROMPTS, _ANSWERS = ("user_message", "UserMessage"), ("agent_message", "AgentMessage")
_CALLS = ("function_call", "custom_tool_call")


def is_unattended_session(meta: object) -> bool:
    """Tell from a transcript's first line that `codex exec`, an SDK or an automation runs the session."""
    marks = [first_text(meta, key) for key in ("source", "originator", "thread_source")]
    return any(mark in ("exec", "mcp", "codex_exec", "automation") or "_sdk" in mark for mark in marks)


def codex_steps(lines: Lines, session: str) -> list[Logged]:
    events: list[Logged] = []
    responses: list[Logged] = []  # the same again, with injected text; only for files that have no events
    calls: dict[str, Call] = {}
    ended: dict[str, Logged] = {}
    work: list[Logged] = []  # where any tool was called
    here = Logged(0, Step(), "", "", "", "")
    for number, line in lines:
        kind, payload = line.get("type"), part_of(line, "payload")
        item = part_of(payload, "item") if payload.get("type") == "item_completed" else payload
        turn = first_text(payload, "turn_id") or here.key
        here = here._replace(line=number, key=turn, time=first_text(line, "timestamp"))
        if kind in ("session_meta", "turn_context"):
            here = here._replace(folder=first_text(payload, "cwd") or here.folder)
        if kind == "session_meta":
            step = Step(is_unattended=is_unattended_session(payload))
            here = here._replace(step=step, branch=first_text(payload.get("git"), "branch"))
        elif kind == "event_msg" and item.get("type") in (*_PROMPTS, *_ANSWERS):
            text = first_text(item, "message").strip() or text_in(item)
            said = _said(here, text, f"{session}:{len(events) + 1}", is_prompt=item["type"] in _PROMPTS)
            # Some releases write a turn in both the old form and the new.
            if not events or events[-1].step != said.step:
                events.append(said)
            work += [here] if item.get("phase") == "commentary" else []
        elif kind == "response_item" and item.get("role") in ("user", "assistant"):
            name = f"{session}:{len(responses) + 1}"
            responses.append(_said(here, text_in(item), name, is_prompt=item["role"] == "user"))
        elif item.get("type") in _CALLS:
            given = item.get("arguments", item.get("input"))
            calls[first_text(item, "call_id")] = Call(first_text(item, "name"), given)
            work.append(here)
        elif call := _ended_codex_log(item, calls.get(key := first_text(item, "call_id", "id"))):
            step = here.step._replace(call=call._replace(needs_exit_code=True, folder=here.folder))
            # A command that is still running has an output first, and its exit code later.
            if key not in ended or call.exit_code is not None:
                ended[key] = here._replace(step=step, name=f"{session}:{key}", key=key)
    return _with_final_answers(sorted([*(events or responses), *work, *ended.values()], key=lambda s: s.line))


def _said(here: Logged, text: str, name: str, *, is_prompt: bool) -> Logged:
    step = here.step._replace(prompt=text) if is_prompt else here.step._replace(answer=text)
    return here._replace(step=step, name=name)


def _ended_codex_log(item: Fields, call: Call | None) -> Call | None:
    """Return the call that this item ends. Tools that a model calls from its own code have only items."""
    kind, code = item.get("type"), item.get("exit_code")
    if kind in ("CommandExecution", "exec_command_end") and isinstance(code, int):
        output = first_text(item, "aggregated_output", "stderr", "stdout")
        return (
            Call("shell", item, {"output": output}, exit_code=code)
            if item.get("status") != "declined"
            else None
        )
    if kind == "FileChange" and item.get("status") == "completed":
        return call if call and call.tool == "apply_patch" else Call("apply_patch", item)
    if call and kind in ("function_call_output", "custom_tool_call_output"):
        output = text_in({"content": item.get("output")})
        is_refused = call.tool == "apply_patch" and "Success" not in output[:400]
        return call._replace(response=output, error=output if is_refused else None)
    return None


def _with_final_answers(steps: Iterable[Logged]) -> list[Logged]:
    """Drop what the agent says on its way to a tool, which no hook is given."""
    kept: list[Logged] = []
    for logged in steps:
        if not (logged.step.prompt or logged.step.answer):
            while kept and kept[-1].step.answer and kept[-1].key == logged.key and not logged.step.call:
                kept.pop()
        if logged.step.prompt or logged.step.answer or logged.step.call:
            kept.append(logged)
    return kept
