"""Reading a session's steps from a transcript of Claude Code or Codex.

What is not understood is passed over.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from uams_hybrid.sessions.steps import (
    Call,
    Fields,
    LoggedStep,
    Step,
    TranscriptLines,
    content_blocks,
    content_text,
    dict_at,
    first_text,
    is_unattended_entrypoint,
)

_CLIENT_FLAGS = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_AUTOMATED_ORIGINS = {"scheduled", "peer", "task_notification", "task-notification", "coordinator", "channel"}
_QUESTION_TOOL = "AskUserQuestion"
# How the text of a tool's result starts.
_REFUSED = ("The user doesn't want", "The user does not want", "User rejected", "Permission for this tool")
_NOT_RUN = ("<tool_use_error>", "[Request interrupted", "Permission to use", "Claude requested permissions")
_ANSWERED = ("User has answered", "Your questions have been answered")

_PROMPTS, _ANSWERS = ("user_message", "UserMessage"), ("agent_message", "AgentMessage")


def claude_steps(lines: TranscriptLines, session: str) -> list[LoggedStep]:
    reader = _Reader(session)
    for number, line in lines:
        if not line.get("isSidechain"):
            reader.read(number, line)
    return reader.finish()


class _Reader:
    def __init__(self, session: str) -> None:
        self._session = session
        self._steps: list[LoggedStep | None] = []
        self._calls: dict[str, Call] = {}  # that have no result yet, by id
        self._queued: list[tuple[str, int]] = []  # each queued prompt, and its index in `_steps`
        self._answers: list[LoggedStep] = []  # since the last call; final unless another call follows
        self._messages = 0
        self._prompt_id = self._folder = self._branch = self._entrypoint = ""

    def read(self, number: int, line: Fields) -> None:
        self._prompt_id = first_text(line, "promptId") or self._prompt_id
        self._folder = first_text(line, "cwd") or self._folder
        self._branch = first_text(line, "gitBranch") or self._branch
        self._entrypoint = first_text(line, "entrypoint") or self._entrypoint
        is_message = _is_plain_message(line)
        self._messages += is_message
        fallback_name = f"{self._session}:{self._messages if is_message else f'line {number}'}"
        here = LoggedStep(
            number,
            Step(is_unattended=is_unattended_entrypoint(self._entrypoint)),
            first_text(line, "uuid") or fallback_name,
            self._prompt_id,
            first_text(line, "timestamp"),
            self._folder,
            "" if self._branch == "HEAD" else self._branch,  # the client's word for a detached head
        )
        kind, attachment = line.get("type"), dict_at(line, "attachment")
        if kind == "assistant":
            self._read_assistant(here, dict_at(line, "message"), is_message=is_message)
        elif kind == "user":
            self._read_user(here, line, is_message=is_message)
        elif kind == "queue-operation":
            self._read_queue_operation(here, line)
        elif attachment.get("type") == "queued_command" and attachment.get("commandMode") != "bash":
            text = content_text({"content": attachment.get("prompt")})
            # It stays where it was typed, which is also when a hook is told of it.
            at = next((at for queued, at in self._queued if queued == text), len(self._steps))
            self._queued = [pair for pair in self._queued if pair[1] != at]
            self._steps[at : at + 1] = [_prompt_step(here, text, attachment)]

    def finish(self) -> list[LoggedStep]:
        self._end_answer()
        return [step for step in self._steps if step]

    def _read_assistant(self, here: LoggedStep, message: Fields, *, is_message: bool) -> None:
        calls = [block for block in content_blocks(message) if block.get("type") == "tool_use"]
        for call in calls:
            pending = Call(first_text(call, "name"), call.get("input"), folder=here.folder)
            self._calls[first_text(call, "id")] = pending
        if calls or message.get("stop_reason") == "tool_use":
            self._answers = []
        elif is_message:
            self._answers.append(here._replace(step=here.step._replace(answer=content_text(message))))

    def _read_user(self, here: LoggedStep, line: Fields, *, is_message: bool) -> None:
        self._end_answer()
        for result in content_blocks(line.get("message")):
            if result.get("type") == "tool_result":
                # What the person says on allowing the call follows in this line, under the same key.
                here = here._replace(key=first_text(result, "tool_use_id"))
                call = self._calls.pop(here.key, Call("", None, folder=here.folder))
                step = _result_step(here.step, result, line, call)
                self._steps.append(here._replace(step=step, name=here.key or f"{here.name}/result"))
        # Of the lines that are flagged as the client's, these start a turn and so reach a hook.
        is_sent = line.get("promptSource") == "system" or first_text(line, "turnOrigin") in _AUTOMATED_ORIGINS
        if (text := content_text(line.get("message"))) and (is_message or is_sent):
            self._unqueue(text)
            self._steps.append(_prompt_step(here, text, line))

    def _read_queue_operation(self, here: LoggedStep, line: Fields) -> None:
        """Some releases keep a prompt that was typed during a turn only in these lines."""
        text, operation = content_text(line), line.get("operation")
        if operation == "enqueue" and text:
            self._end_answer()
            self._queued.append((text, len(self._steps)))
            name = f"{self._session}:queued {here.time or here.line}"
            self._steps.append(_prompt_step(here._replace(name=name), text, line))
        elif operation == "popAll":
            self._unqueue(text)  # the person took it back into the input box

    def _unqueue(self, sent: str) -> None:
        """Drop the queued prompts that were sent as a line of their own after all, alone or together."""
        for text, at in self._queued:
            is_command = text.startswith("/") and f">{text.split()[0]}</command-name>" in sent
            if is_command or f"\n{text}\n" in f"\n{sent}\n":
                self._steps[at] = None
        self._queued = []

    def _end_answer(self) -> None:
        self._steps += self._answers
        self._answers = []


def _is_plain_message(line: Fields) -> bool:
    """Tell a line with words of the person or the model from one that the client made up."""
    message = dict_at(line, "message")
    is_made_up = any(map(line.get, _CLIENT_FLAGS)) or message.get("model") == "<synthetic>"
    return line.get("type") in ("user", "assistant") and not is_made_up and bool(content_text(message))


def _prompt_step(here: LoggedStep, text: str, fields: Fields) -> LoggedStep:
    origins = {first_text(fields, "turnOrigin"), first_text(fields.get("origin"), "kind")}
    is_scheduled = "scheduled" in origins or "scheduledTaskId" in fields
    if "human" in origins and not is_scheduled:
        return here._replace(step=Step(text))
    is_sent = fields.get("promptSource") == "system" or fields.get("isMeta") or origins & _AUTOMATED_ORIGINS
    is_unattended = here.step.is_unattended or is_scheduled
    return here._replace(step=Step(text, is_from_agent=bool(is_sent), is_unattended=is_unattended))


def _result_step(step: Step, result: Fields, line: Fields, call: Call) -> Step:
    """Return the call that a result ends or, if the person refused the call, what they said."""
    text, response = content_text(result), line.get("toolUseResult")
    if result.get("is_error"):
        if text.startswith(_REFUSED) or line.get("toolDenialKind"):
            return step._replace(prompt=first_text(line, "userFeedback") or _reason_for_refusal(text))
        return step if text.startswith(_NOT_RUN) else step._replace(call=call._replace(error=text))
    if isinstance(response, dict) and response.get("interrupted"):
        return step
    # The tool is unknown when a hook reads a result without the line of its call.
    if call.tool in (_QUESTION_TOOL, ""):
        if not isinstance(response, dict) and text.startswith(_ANSWERED):
            response = {"answers": _parse_answers(text)}
        call = call._replace(tool=_QUESTION_TOOL if dict_at(response, "answers") else call.tool)
    return step._replace(call=call._replace(response=response if isinstance(response, dict) else None))


def _parse_answers(text: str) -> dict[str, str]:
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


def _reason_for_refusal(text: str) -> str:
    label = re.search(r"(?i)the user said:|reason for the rejection:", text[:500])
    if not (label and text.startswith(_REFUSED)):
        return ""
    words = text[label.end() :].partition("\n\nNote: The user's next message")[0].strip()
    return "" if words.startswith("The user wants to clarify") else words


def codex_steps(lines: TranscriptLines, session: str) -> list[LoggedStep]:
    events: list[LoggedStep] = []  # the prompts and answers
    responses: list[LoggedStep] = []  # the same again, with injected text; only for files that have no events
    started: dict[str, Call] = {}
    ended: dict[str, LoggedStep] = {}
    tool_marks: list[LoggedStep] = []  # empty steps, which show that the agent went on to a tool
    here = LoggedStep(0, Step(), "", "", "", "")
    for number, line in lines:
        kind, payload = line.get("type"), dict_at(line, "payload")
        item = dict_at(payload, "item") if payload.get("type") == "item_completed" else payload
        turn = first_text(payload, "turn_id") or here.key
        here = here._replace(line=number, key=turn, time=first_text(line, "timestamp"))
        if kind in ("session_meta", "turn_context"):
            here = here._replace(folder=first_text(payload, "cwd") or here.folder)
        if kind == "session_meta":
            step = Step(is_unattended=is_unattended_session(payload))
            here = here._replace(step=step, branch=first_text(payload.get("git"), "branch"))
        elif kind == "event_msg" and item.get("type") in (*_PROMPTS, *_ANSWERS):
            text = first_text(item, "message").strip() or content_text(item)
            said = _message(here, text, f"{session}:{len(events) + 1}", is_prompt=item["type"] in _PROMPTS)
            # Some releases write a turn in both the old form and the new.
            if not events or events[-1].step != said.step:
                events.append(said)
            tool_marks += [here] if item.get("phase") == "commentary" else []
        elif kind == "response_item" and item.get("role") in ("user", "assistant"):
            name = f"{session}:{len(responses) + 1}"
            responses.append(_message(here, content_text(item), name, is_prompt=item["role"] == "user"))
        elif item.get("type") in ("function_call", "custom_tool_call"):
            given = item.get("arguments", item.get("input"))
            started[first_text(item, "call_id")] = Call(first_text(item, "name"), given)
            tool_marks.append(here)
        elif call := _finished_call(item, started.get(key := first_text(item, "call_id", "id"))):
            step = here.step._replace(call=call._replace(needs_exit_code=True, folder=here.folder))
            # A command that is still running has an output first, and its exit code later.
            if key not in ended or call.exit_code is not None:
                ended[key] = here._replace(step=step, name=f"{session}:{key}", key=key)
    steps = [*(events or responses), *tool_marks, *ended.values()]
    return _without_commentary(sorted(steps, key=lambda logged: logged.line))


def is_unattended_session(meta: object) -> bool:
    """Tell from a transcript's first line that `codex exec`, an SDK or an automation runs the session."""
    marks = [first_text(meta, key) for key in ("source", "originator", "thread_source")]
    return any(mark in ("exec", "mcp", "codex_exec", "automation") or "_sdk" in mark for mark in marks)


def _message(here: LoggedStep, text: str, name: str, *, is_prompt: bool) -> LoggedStep:
    step = here.step._replace(prompt=text) if is_prompt else here.step._replace(answer=text)
    return here._replace(step=step, name=name)


def _finished_call(item: Fields, started: Call | None) -> Call | None:
    """Return the call that this item ends. A tool that a model calls from its own code logs no start."""
    kind, code, status = item.get("type"), item.get("exit_code"), item.get("status")
    if kind in ("CommandExecution", "exec_command_end") and isinstance(code, int) and status != "declined":
        output = first_text(item, "aggregated_output", "stderr", "stdout")
        return Call("shell", item, {"output": output}, exit_code=code)
    if kind == "FileChange" and status == "completed":
        return started if started and started.tool == "apply_patch" else Call("apply_patch", item)
    if started and kind in ("function_call_output", "custom_tool_call_output"):
        output = content_text({"content": item.get("output")})
        is_refused = started.tool == "apply_patch" and "Success" not in output[:400]
        return started._replace(response=output, error=output if is_refused else None)
    return None


def _without_commentary(steps: Iterable[LoggedStep]) -> list[LoggedStep]:
    """Drop the empty steps, and what the agent said just before each of them: no hook is given that."""
    kept: list[LoggedStep] = []
    for logged in steps:
        if logged.step.prompt or logged.step.answer or logged.step.call:
            kept.append(logged)
        else:
            while kept and kept[-1].step.answer and kept[-1].key == logged.key:
                kept.pop()
    return kept
