"""Checks memories against the code: which of the files and symbols that they name are gone from it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from uams_hybrid.context import Context
from uams_hybrid.entry import Entry, text_of
from uams_hybrid.errors import UamsError
from uams_hybrid.result import replace
from uams_hybrid.search.hits import SearchResult
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.code_verdicts import PATH, SYMBOL, Verdicts
from uams_hybrid.store.projects import ProjectName, normalize_path
from uams_hybrid.text.code_names import Name, code_names, gone_remark

# How long after a commit's check began a request still waits for it, in seconds.
PATIENCE = 5.0
PATIENCE_OF_A_BRIEF = 1.0
PATIENCE_OF_A_PROMPT = 0.2

_MOST_CHARACTERS = 50_000  # of one memory
_OWN_OBJECT = ("self", "this", "cls")


class CodeCheck:
    """For one request, whose project is named by `name` or else is that of the working directory."""

    def __init__(self, context: Context, name: ProjectName, patience: float = PATIENCE) -> None:
        self._context = context
        self._folder = name.project_path or name.workspace_path or "."
        self._patience = patience
        self._loaded: dict[str | None, Verdicts | None] = {}

    def start(self, project_id: str | None) -> None:
        """Begin to follow new commits, so that this runs beside the caller's own work."""
        if verdicts := self._verdicts(project_id):
            verdicts.refresh()

    def wait(self, project_id: str | None) -> Verdicts | None:
        """Return the verdicts of the project's checkout, if it has one here."""
        if project_id not in self._loaded:
            verdicts = self._loaded[project_id] = self._verdicts(project_id)
            if verdicts:
                verdicts.load(self._patience)
        return self._loaded[project_id]

    def gone(self, project_id: str | None, text: str) -> dict[str, str]:
        """Return the names in `text` that the project's code has lost, each with its new path or ""."""
        names = code_names(text[:_MOST_CHARACTERS]) if project_id and not self._context.grant else []
        verdicts = self.wait(project_id) if names else None
        return dict(pair for name in names for pair in self._if_gone(name, verdicts)) if verdicts else {}

    def remark(self, project_id: str | None, text: str) -> str | None:
        """Return what the heading of `text` must say: "gone from the code: a.py (now b.py), total"."""
        gone = self.gone(project_id, text)
        return gone_remark(list(gone), gone)

    def fields(self, entry: Entry) -> tuple[tuple[str, ...], dict[str, str]]:
        """Return an entry's `gone_from_code` and `moved_in_code`."""
        gone = self.gone(entry.project_id, text_of(entry))
        return tuple(gone), {old: new for old, new in gone.items() if new}

    def marked(self, found: SearchResult) -> SearchResult:
        checked = ((hit, *self.fields(hit)) for hit in found)
        hits = (
            replace(hit, gone_from_code=gone, moved_in_code=moved) if gone else hit
            for hit, gone, moved in checked
        )
        return replace(found, entries=tuple(hits))

    def _verdicts(self, project_id: str | None) -> Verdicts | None:
        # A server's callers work in checkouts of their own, and may learn nothing of one that lies here.
        if project_id is None or self._context.grant is not None:
            return None
        with suppress(OSError, UamsError):
            registry = self._context.registry()
            project = registry.resolve(ProjectName(project_id))
            # The caller's own worktree comes first. Another repository may have taken over a registered path.
            for folder in filter(
                os.path.isabs, (normalize_path(self._folder), *project.paths) if project else ()
            ):
                if registry.containing(folder) == project and (checkout := checkout_of(Path(folder))):
                    return Verdicts(self._context.index.folder, checkout)
        return None

    def _if_gone(self, name: Name, verdicts: Verdicts) -> Iterator[tuple[str, str]]:
        if not name.is_path:
            owners = verdicts.get(SYMBOL + name.text)
            if owners is not None and _is_owned(name, owners.split()):
                yield name.text, ""
            return
        checkout, path = verdicts.checkout, name.text
        for top in (checkout.top, checkout.main_top):
            path = path.removeprefix(f"{top.as_posix()}/")
        new = verdicts.get(PATH + path)
        if new is None and "/" in path:
            new = verdicts.get(f"{PATH}{path}/")
        # A file that git no longer tracks may still be there.
        if new is not None and not any(os.path.lexists(Path(f, path)) for f in (checkout.top, self._folder)):
            yield path, "" if new and self._is_excluded(checkout.top / new) else new

    def _is_excluded(self, path: Path) -> bool:
        from uams_hybrid.privacy.exclusions import Exclusions

        with suppress(UamsError):
            return Exclusions(self._context.root).cover(str(path))
        return True


def _is_owned(name: Name, owners: list[str]) -> bool:
    """Tell `invoice.total()`, of the lost class Invoice, from `library.total()`."""
    before, own = ({word.replace("_", "").lower() for word in words} for words in (name.qualifiers, owners))
    return not any(before) or not before.isdisjoint({*own, *_OWN_OBJECT})
