"""A model's sentence in place of an extract, where the user has configured one and it passes the checks."""

from __future__ import annotations

import time

from uams_hybrid.agent_format import estimate_tokens
from uams_hybrid.answers.endpoint import Endpoint, UnusableReplyError
from uams_hybrid.answers.grounding import fault_in, keeps_what_is_exact
from uams_hybrid.decay.pieces import GAP
from uams_hybrid.decay.summarizer import SHORT_NOTE
from uams_hybrid.decoding import clean_text
from uams_hybrid.errors import ModelError

MARK = "≈ "  # tells a reader that the line is no quote

_LONGEST_TEXT = 4000  # characters
_JSON_TOKENS = 20
_TIMEOUTS_PER_RUN = 10
_TASK = (
    "Shorten the text to one sentence in its own language and words, within max_characters. "
    'Keep its numbers, names and negations: {"summary": "..."}.'
)


class Rewording:
    """Serves one run. Each request holds one memory, so a line can still be erased with its memory."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._deadline = time.monotonic() + _TIMEOUTS_PER_RUN * endpoint.timeout
        self._stopped_by: str | None = None
        self._wanted = self._reworded = 0

    def line(self, text: str, extract: str) -> str:
        if (
            GAP not in extract
            or len(text.encode(errors="replace")) <= SHORT_NOTE
            or len(text) > _LONGEST_TEXT
        ):
            return extract
        self._wanted += 1
        if self._stopped_by is None and time.monotonic() > self._deadline:
            self._stopped_by = f"the run has used its {_TIMEOUTS_PER_RUN} times timeout_seconds"
        summary = None if self._stopped_by else self._summary(text, extract)
        self._reworded += summary is not None
        return MARK + summary if summary else extract

    @property
    def warnings(self) -> list[str]:
        if self._reworded == self._wanted:
            return []
        cause = self._stopped_by or "the model's sentences did not pass the checks"
        return [
            f"{self._wanted - self._reworded} of {self._wanted} summaries are extracts after all: {cause}"
        ]

    def _summary(self, text: str, extract: str) -> str | None:
        data = {"text": text, "max_characters": len(extract)}
        room = estimate_tokens(extract) + _JSON_TOKENS
        try:
            written = self._endpoint.ask(_TASK, data, {"summary": {"type": "string"}}, room).get("summary")
        except UnusableReplyError:
            return None
        except ModelError as error:
            self._stopped_by = str(error)
            return None
        summary = " ".join(clean_text(written).split()) if isinstance(written, str) else ""
        is_sound = len(summary) <= len(extract) and keeps_what_is_exact(summary, extract)
        return summary if is_sound and "<!--" not in summary and not fault_in(summary, text) else None
