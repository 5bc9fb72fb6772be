"""A caller's filters: how they are checked, and which rows they select."""

from functools import partial

import pytest
from support import drop

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.index.index import Index
from uams_hybrid.index.selection import Filters, resolve_filters, select, selected_rows
from uams_hybrid.messages import spelled
from uams_hybrid.store.projects import Registry
from uams_hybrid.store.root import Root
from uams_hybrid.times import utc_now


def resolved(root, **filters):
    return resolve_filters(Root(root), Registry(root), Filters(**filters))


def selected(root, **filters):
    def ids(view):
        selection = select(view.catalog, resolved(root, **filters), utc_now())
        return [entry.entry_id for entry in view.entries(selected_rows(view.catalog, selection)).values()]

    index = Index(Root(root))
    try:
        return index.read(ids)
    finally:
        index.close()


def test_raw_filters_select_rows(root):
    drop(root, "memory/a.md", "---\nentryId: a\ndate: 2026-05-01T15:00\ntags: ops\nuserId: mei\n---\nA")
    drop(root, "memory/b.md", "---\nentryId: b\ndate: 2026-05-03\ntype: bug\nsupersedes: a\n---\nB")
    assert selected(root) == selected(root, memory_type=" BUG") == selected(root, source=" ") == ["b"]
    assert selected(root, as_of="2026-05-02") == ["a"]
    assert selected(root, include_superseded=True, until="2026-05-01", tags="ops") == ["a"]
    assert selected(root, include_superseded=True, user_id="tom") == ["b"]


@pytest.mark.parametrize(
    ("filters", "reason"),
    [
        ({"kb": "ops", "memory_type": "bug"}, "`memory_type` is for memories, and `kb` searches documents"),
        ({"scope": "historical-snapshot"}, "needs a time; add `as_of`"),
        ({"user_id": "tom", "all_users": True}, "`user_id` and `all_users` exclude each other"),
    ],
)
def test_a_refusal_names_the_arguments_in_the_callers_terms(root, filters, reason):
    with pytest.raises(InvalidInputError) as refusal:
        resolved(root, **filters)
    assert reason in spelled(refusal.value.message, lambda term: term.in_python())


def test_an_archive_shows_all_that_it_holds(root, memory, tmp_path):
    memory.register_project(tmp_path / "shop", project_id="shop")
    for name, field in (("old", "validUntil: 2020-01-01"), ("new", "supersedes: old")):
        drop(root, f"memory/projects/shop/archive/{name}.md", f"---\nentryId: {name}\n{field}\n---\n{name}")
    assert selected(root, project_id="shop", scope="project-archive") == ["new", "old"]
    assert selected(root, project_id="shop", include_archived=True) == ["new"]


def test_a_scope_that_leaves_out_a_named_project_warns_once(memory, tmp_path):
    memory.register_project(tmp_path / "shop", project_id="shop")
    for request in (partial(memory.search, "x"), memory.list, memory.read):
        (warning,) = request(scope="global", project_id="shop").warnings
        assert "the project was left out" in warning
