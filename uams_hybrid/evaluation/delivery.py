"""Measuring what the hooks hand a new session unasked, when a question is its first prompt."""

from __future__ import annotations

import gc
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from uams_hybrid.agent_format import estimate_tokens
from uams_hybrid.config import user_cache_folder
from uams_hybrid.evaluation.readers import measure_each
from uams_hybrid.evaluation.report import Figures, Options, Report, mean
from uams_hybrid.evaluation.roots import scratch_folder
from uams_hybrid.evaluation.sets import Item, LabelledSet, Paths, Question, Store
from uams_hybrid.hooks import DEADLINE_SECONDS
from uams_hybrid.hooks.deadline import Deadline
from uams_hybrid.hooks.handling import handle
from uams_hybrid.index import dictionary
from uams_hybrid.memory import Memory
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.sessions.turns import USER, file_stem, role_and_text
from uams_hybrid.store.places import SESSIONS

# No memory helps with these, so each reminder that one of them gets is noise.
UNRELATED = (
    *("ok", "go on", "thanks, that works", "great, ship it", "yes please do that", "please fix these"),
    *("sounds good to me, go ahead", "hmm, let me think about it for a bit", "can you try that again?"),
    *("what do you think?", "good morning! ready when you are", "never mind, I found it myself"),
    *("How long should a soft egg boil?", "What is the capital of Mongolia?", "Tell me a joke about otters"),
    "Which houseplants survive in a dark hallway?",
    "Write a four-line poem about the first snow",
    "Why is the sea salty when rivers are not?",
    "My bicycle chain keeps slipping off. What should I check first?",
    "Explain the offside rule in football to a child",
    "Is it safe to feed grapes to a dog?",
    "How do I get a red wine stain out of a wool carpet?",
    *("继续", "好的，就这样吧", "谢谢，辛苦了", "你再试一次看看", "这样不行，再想想"),
    *("红烧肉怎么做才不腻？", "为什么猫喜欢钻纸箱？", "月亮离地球有多远？"),
)

_RUN = 6  # words in a row by which a turn is recognised
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+")
_TURNS_AT_ONCE = 1000
_SESSION = "eval-question"

Runs = set[tuple[str, ...]]


class DeliveryFigures(Figures):
    questions: int
    shown: float | None  # the share that were handed a relevant turn, by the brief or the reminder
    carried: float | None  # the share of the answer's own words that the reminder holds
    stale_alone: float | None  # of the questions with outdated turns: handed one, and no relevant turn
    unrelated: float | None  # the share of `UNRELATED` that got a reminder
    brief_tokens: int  # on average
    reminder_tokens: int
    misses: tuple[str, ...]  # only with --misses


class _Outcome(NamedTuple):
    question: Question
    reminder: str
    is_shown: bool
    carried: float | None
    is_stale_alone: bool | None


def evaluate(paths: Paths, options: Options, progress: Progress = no_progress) -> Report[DeliveryFigures]:
    return measure_each(paths, options, lambda one: _measure(one, options, progress), needed_to="capture")


def _measure(labelled: LabelledSet, options: Options, progress: Progress) -> DeliveryFigures:
    outcomes: list[_Outcome] = []
    briefs: list[str] = []
    noise: list[tuple[str, str]] = []
    for store in (store for store in labelled.stores if store.questions):
        with _replayed(store, semantic=options.semantic) as client:
            briefs.append(client.brief)
            runs = {item.id: _runs(item.text) for item in store.items}
            for question in store.questions:
                progress(labelled.name, len(outcomes), len(labelled.questions))
                outcomes.append(_judge(question, store, runs, client.brief, client.prompt(question.text)))
            noise += ((prompt, client.prompt(prompt)) for prompt in UNRELATED)
    failed = [(one.question.text, one.reminder) for one in outcomes if not one.is_shown]
    failed += (pair for pair in noise if pair[1])
    return DeliveryFigures(
        labelled.name,
        len(outcomes),
        mean(one.is_shown for one in outcomes),
        mean(one.carried for one in outcomes if one.carried is not None),
        mean(one.is_stale_alone for one in outcomes if one.is_stale_alone is not None),
        mean(bool(reminder) for _, reminder in noise),
        round(mean(map(estimate_tokens, briefs)) or 0),
        round(mean(estimate_tokens(one.reminder) for one in outcomes) or 0),
        tuple(f"{prompt}\n{reminder or '(nothing)'}\n" for prompt, reminder in failed if options.misses),
    )


def _judge(question: Question, store: Store, runs: dict[str, Runs], brief: str, reminder: str) -> _Outcome:
    record, handed = question.record, f"{brief}\n{reminder}"
    must, answer = ((record and record.optional(key)) or "" for key in ("must", "answer"))
    stale = record.texts("stale") if record and "stale" in record.fields else []
    found = _runs(handed)

    def shows(ids: set[str]) -> bool:
        own = {run for one in ids for run in runs.get(one, ()) if run in found}
        return bool(own.difference(*(runs[other] for other in runs.keys() - ids)))

    is_shown = shows(set(question.relevant)) and must in handed
    evidence = " ".join(item.text for item in store.items if item.id in question.relevant)
    wanted = _stems(answer) & _stems(evidence) - _stems(question.text)
    carried = len(wanted & _stems(reminder)) / len(wanted) if wanted else None
    return _Outcome(
        question, reminder, is_shown, carried, (not is_shown and shows({*stale})) if stale else None
    )


def _runs(text: str) -> Runs:
    words = _WORD.findall(text.lower())
    return set(zip(*(words[at:] for at in range(_RUN)), strict=False))


def _stems(text: str) -> set[str]:
    words = _WORD.findall(text.lower())
    return {word[:5] for word in words if len(word) >= 4 or word.isdigit() or not word.isascii()}


class _Client:
    """Sends the events of one new session. After each prompt, the session is as it was at its start."""

    def __init__(self, folder: Path, *, semantic: bool) -> None:
        self._root, self._project, self._start = folder / "root", folder / "project", folder / "start"
        self._flags = {"--uams-root": str(self._root)} | ({"--semantic": ""} if semantic else {})
        self.brief = self._send(hook_event_name="SessionStart", source="startup")
        shutil.copytree(user_cache_folder() / "hooks", self._start)

    def prompt(self, text: str) -> str:
        reminder = self._send(hook_event_name="UserPromptSubmit", prompt=text)
        shutil.copytree(self._start, user_cache_folder() / "hooks", dirs_exist_ok=True)
        for file in (self._root / SESSIONS).rglob(f"{file_stem(_SESSION)}*"):
            file.unlink()
        return reminder

    def _send(self, **fields: str) -> str:
        payload = json.dumps({"session_id": _SESSION, "cwd": str(self._project), **fields}).encode()
        answer = handle(payload, "claude", self._flags, Deadline(DEADLINE_SECONDS))
        return json.loads(answer)["hookSpecificOutput"]["additionalContext"] if answer else ""


@contextmanager
def _replayed(store: Store, *, semantic: bool) -> Iterator[_Client]:
    """Capture a store's sessions into a project of a new root, out of sight of the user's own settings."""
    with scratch_folder() as folder:
        folders = dict.fromkeys(("XDG_CONFIG_HOME", "APPDATA"), str(folder / "config"))
        folders |= dict.fromkeys(("XDG_CACHE_HOME", "LOCALAPPDATA"), str(folder / "cache"))
        # The models and the dictionary stay where they are.
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folders["HF_HOME"] = os.environ.get("HF_HOME") or str(cache / "huggingface")
        folders["UAMS_DICTIONARY"] = str(dictionary.table_path())
        dictionary.prepare()
        if semantic:
            (models := user_cache_folder() / "models").mkdir(parents=True, exist_ok=True)
            (folder / "cache/uams").mkdir(parents=True)
            with suppress(OSError):  # where no link can be made, the model is converted again
                (folder / "cache/uams/models").symlink_to(models, target_is_directory=True)
        kept = {
            name: value for name, value in os.environ.items() if not name.startswith(("UAMS_", "CLAUDE_"))
        }
        with patch.dict(os.environ, kept | folders, clear=True):
            (folder / "project").mkdir()
            Memory.init(folder / "root", identity="eval", forwarders=False)
            with Memory.open(folder / "root", identity="claude") as memory:
                for session, items in groupby(store.items, lambda item: item.session or item.id):
                    turns = list(map(_turn, items))
                    for at in range(0, len(turns), _TURNS_AT_ONCE):
                        memory.capture(
                            session, turns[at : at + _TURNS_AT_ONCE], project_path=folder / "project"
                        )
                memory.index(semantic=semantic)
            yield _Client(folder, semantic=semantic)
        # A hook leaves it to its process's end to close the index, and Windows removes no open file.
        gc.collect()


def _turn(item: Item) -> dict[str, str]:
    role, text = role_and_text(item.text)
    if item.text.startswith("refused: "):
        # Of a tool's call that the person refused, hooks keep what the person said.
        text = item.text.partition("\n")[2]
    turn = {"role": role or USER, "text": text, "key": item.id}
    return turn | {"time": item.time.isoformat()} if item.time else turn
