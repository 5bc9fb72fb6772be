"""Reading the steps of a session from a transcript of Codex. What is not understood is passed over."""

from __future__ import annotations

from collections.abc import Iterable

from uams_hybrid.sessions.steps import (
    Call,
    Fields,
    LoggedStep,
    Step,
    TranscriptLines,
    content_text,
    dict_at,
    first_text,
)

_PROMPTS, _ANSWERS = ("user_message", "UserMessage"), ("agent_message", "AgentMessage")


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
