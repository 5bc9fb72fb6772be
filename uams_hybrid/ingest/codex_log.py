"""The steps in a transcript of Codex."""

from __future__ import annotations

from collections.abc import Iterable

from uams_hybrid.ingest.logged import Fields, Lines, Logged, text_in
from uams_hybrid.ingest.steps import Call, Step, first_text, part_of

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
        elif call := _ended(item, calls.get(key := first_text(item, "call_id", "id"))):
            step = here.step._replace(call=call._replace(needs_exit_code=True, folder=here.folder))
            # A command that is still running has an output first, and its exit code later.
            if key not in ended or call.exit_code is not None:
                ended[key] = here._replace(step=step, name=f"{session}:{key}", key=key)
    return _with_final_answers(sorted([*(events or responses), *work, *ended.values()], key=lambda s: s.line))


def _said(here: Logged, text: str, name: str, *, is_prompt: bool) -> Logged:
    step = here.step._replace(prompt=text) if is_prompt else here.step._replace(answer=text)
    return here._replace(step=step, name=name)


def _ended(item: Fields, call: Call | None) -> Call | None:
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
