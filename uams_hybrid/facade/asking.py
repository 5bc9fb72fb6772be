"""The part of `Memory` that answers questions, and that sifts messages for what is durable."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.facade.finding import Finding
from uams_hybrid.index.selection import choose_user
from uams_hybrid.store.projects import PathLike

if TYPE_CHECKING:
    from uams_hybrid.chat.answer import Answer
    from uams_hybrid.chat.extract import Extraction
    from uams_hybrid.chat.quotes import Source
    from uams_hybrid.search.results import SearchResult

_MOST_QUOTES = 20
# Some hits only ask, or repeat another.
_SPARE_HITS = 5


class Asking(Finding):
    def chat(
        self,
        question: str,
        *,
        limit: int = 3,
        semantic: bool = False,
        min_relevance: float | None = None,
        kb: str | Sequence[str] = (),
        scope: str | None = None,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
        user_id: str | None = None,
        all_users: bool = False,
    ) -> Answer:
        """Answer from up to `limit` memories, with citations, or say that nothing is known."""
        from uams_hybrid.chat import answer, llm, quotes
        from uams_hybrid.chat.answer import Sources

        if not 1 <= limit <= _MOST_QUOTES:
            raise InvalidInputError(f"the limit must be from 1 to {_MOST_QUOTES}; `uams search` lists more")
        model = llm.configured(self._root, llm.CHAT)

        def quote(query: str) -> tuple[SearchResult, list[Source]]:
            found = self.search(
                query,
                limit=limit + _SPARE_HITS,
                semantic=semantic,
                min_relevance=min_relevance or 0.0,
                kb=kb,
                scope=scope,
                project_id=project_id,
                project_path=project_path,
                workspace_path=workspace_path,
                user_id=user_id,
                all_users=all_users,
            )
            if not found.entries:
                return found, []
            now, takes_all = self._clock().astimezone(), min_relevance is not None
            return found, self._index.read(
                lambda view: Sources(view, found, question, now).best(limit, are_all_relevant=takes_all),
                scan_files=False,
            )

        found, sources = quote(question)
        if not sources and (gist := quotes.gist(found.query)):
            sources = quote(gist)[1]
        return answer.answer(found, sources, model, choose_user(self._root, user_id, all_users=all_users))

    def extract(self, text: str, *, answer: str | None = None) -> Extraction:
        """Preview what is durable in a message, a conversation, or a question and its `answer`."""
        from uams_hybrid.chat import extract, llm
        from uams_hybrid.chat.extract import as_said, conversation_in

        messages = conversation_in(text, answer) or as_said(text)
        return extract.extract(messages, llm.configured(self._root, llm.EXTRACT))
