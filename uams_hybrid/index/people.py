"""The person that a request is for: the one it names, or else the default of `[people]`."""

from __future__ import annotations

from uams_hybrid.decoding import clean_text
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.store.root import Root


def default_user(root: Root) -> str | None:
    """Return `user_id` of `[people]` in `uams.toml`, or else in the user's own config."""
    user_id = root.table("people").text("user_id") or root.user_table("people").text("user_id")
    return clean_text(user_id or "").strip() or None


def choose_user(root: Root, user_id: str | None, *, all_users: bool = False) -> str | None:
    """Return the person that is named, or the default; with `all_users`, nobody in particular."""
    if user_id is None:
        return None if all_users else default_user(root)
    if all_users:
        raise InvalidInputError("--user-id and --all-users exclude each other; give one of them")
    # Most often a variable that was not set, which must not open everyone's memories.
    if not user_id.strip():
        raise InvalidInputError("the user id is blank; name a person, or leave out --user-id")
    return clean_text(user_id).strip()
