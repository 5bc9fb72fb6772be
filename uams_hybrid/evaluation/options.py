"""What a run was asked to measure."""

from __future__ import annotations

from typing import NamedTuple


class Options(NamedTuple):
    semantic: bool = False
    rerank: bool = False
    k: int = 10
    split: str | None = None
    sample: int | None = None
    rerank_sample: int | None = None
    seed: int = 0
    misses: bool = False
    relevance: bool = False
    # The rest names the user's own memories, for a questions file that comes alone.
    root: str | None = None
    project_id: str | None = None
    project_path: str | None = None
    workspace_path: str | None = None
