"""The tokens that were issued: a file for each in the user's config folder, which never holds the token.

The server reads a token's file at every request, so revoking takes effect at once.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from uams_hybrid import config
from uams_hybrid.changes.editor import Editor, editor_for
from uams_hybrid.changes.projects import place_or_register, register_named
from uams_hybrid.errors import AmbiguousError, InvalidInputError, NotFoundError, UnauthorizedError
from uams_hybrid.grants import READ, ROLES
from uams_hybrid.memory import Memory
from uams_hybrid.result import Result, replace
from uams_hybrid.store import files
from uams_hybrid.store.projects import ProjectName, find_by_name, is_folder, repository_key
from uams_hybrid.times import utc_now
from uams_hybrid.ump import signing
from uams_hybrid.ump.protocol import spell_time
from uams_hybrid.ump.signing import owner_key

_ID = re.compile(r"[0-9a-f]{16}")
_USER = re.compile(r"[^\W_][\w.+@-]{0,63}")
_LONGEST_DAYS = 3650


class Token(Result):
    token_id: str
    uams_root: str  # it opens no other root of the same owner
    user: str
    role: str
    projects: tuple[str, ...] | None  # None is all
    created_at: datetime
    expires_at: datetime
    revoked_at: datetime | None = None

    def to_json(self) -> dict[str, Any]:
        status = "revoked" if self.revoked_at else "expired" if self.expires_at <= utc_now() else "active"
        return super().to_json() | {"status": status}


class NewToken(Result):
    token: str
    record: Token

    def to_json(self) -> dict[str, Any]:
        return {"outcome": "created", "token": self.token} | self.record.to_json() | {"warnings": []}


class TokenList(Result):
    count: int
    tokens: tuple[Token, ...]
    warnings: tuple[str, ...] = ()


class Revocation(TokenList):
    outcome: str = "revoked"


class Tokens:
    """The tokens of one root."""

    def __init__(self, root: Path) -> None:
        self._root = str(root)
        self._folder = config.user_config_path().with_name("tokens")
        self._key = owner_key()
        self._lent: dict[str, Token] = {}

    def create(self, user: str, role: str, projects: Sequence[str] | None, days: float) -> NewToken:
        made = self._made(user, role, projects, days)
        self._save(made.record)
        return made

    def lend(self, user: str, role: str, days: float) -> str:
        """Return a token that only this process knows of, and that therefore ends with it."""
        made = self._made(user, role, None, days)
        self._lent[made.record.token_id] = made.record
        return made.token

    def is_lent(self, token_id: str) -> bool:
        return token_id in self._lent

    def list(self) -> TokenList:
        records = filter(None, (self._load(path.stem) for path in self._folder.glob("*.json")))
        oldest_first = tuple(sorted(records, key=lambda record: record.created_at))
        return TokenList(len(oldest_first), oldest_first)

    def revoke(self, token_id: str | None, user: str | None = None) -> Revocation:
        """Revoke the token whose id starts so, or all of a user's."""
        if bool(token_id) == bool(user):
            raise InvalidInputError("say what to revoke: either a token's id, or --user")
        chosen = [
            record
            for record in self.list().tokens
            if (record.token_id.startswith(token_id) if token_id else record.user == str(user).lower())
        ]
        if not chosen:
            raise NotFoundError("this root has no such token; `uams token list` shows the ids and users")
        if token_id and len(chosen) > 1:
            raise AmbiguousError("several tokens' ids start so; give more of it")
        revoked = [replace(record, revoked_at=record.revoked_at or utc_now()) for record in chosen]
        for record in revoked:
            self._save(record)
        return Revocation(len(revoked), tuple(revoked))

    def verify(self, token: str) -> Token:
        """Return the record of a token that holds now."""
        claims = signing.read(token, self._key.did, utc_now())
        record = self._lent.get(claims["jti"]) or self._load(claims["jti"])
        if record is None:
            raise UnauthorizedError("the token was not issued for this memory; ask its owner for one")
        if record.revoked_at:
            raise UnauthorizedError("the token was revoked; ask for a new one")
        return record if "write" in claims["verbs"] else replace(record, role=READ)

    def _made(self, user: str, role: str, projects: Sequence[str] | None, days: float) -> NewToken:
        check_terms(user, role, days)
        now, limited = utc_now(), None if projects is None else tuple(sorted(set(projects)))
        record = Token(
            os.urandom(8).hex(), self._root, user.lower(), role, limited, now, now + timedelta(days)
        )
        claims = {
            "jti": record.token_id,
            "verbs": ["read", "export"] if role == READ else ["read", "write", "derive", "export"],
            "exp": spell_time(record.expires_at),
        }
        return NewToken(signing.issue(self._key, claims), record)

    def _load(self, token_id: str) -> Token | None:
        """Return a token's record. One that cannot be read opens nothing."""
        if not _ID.fullmatch(token_id):
            return None
        try:
            fields = json.loads((self._folder / f"{token_id}.json").read_bytes())
            projects, revoked = fields["projects"], fields["revokedAt"]
            record = Token(
                token_id,
                fields["uamsRoot"],
                fields["user"],
                fields["role"],
                None if projects is None else tuple(projects),
                datetime.fromisoformat(fields["createdAt"]),
                datetime.fromisoformat(fields["expiresAt"]),
                datetime.fromisoformat(revoked) if revoked else None,
            )
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return record if record.uams_root == self._root and record.role in ROLES else None

    def _save(self, record: Token) -> None:
        with files.writing(self._folder):
            self._folder.mkdir(0o700, exist_ok=True)
        text = json.dumps(Result.to_json(record), indent=2)
        files.write_file(self._folder / f"{record.token_id}.json", f"{text}\n".encode())


def log_tokens(memory: Memory, operation: str, tokens: Sequence[Token]) -> None:
    """Note in the audit log that these were made or revoked, once for each project that they open."""
    editor = Editor(memory.context, memory.context.identity)
    events = [
        editor.event(
            operation, "accepted", project_id=project, token=f"{one.token_id[:8]} {one.user} {one.role}"
        )
        for one in tokens
        for project in one.projects or [None]
    ]
    if memory.context.exists:
        editor.log(*events)


def check_terms(user: str, role: str, days: float) -> None:
    if not _USER.fullmatch(user):
        raise InvalidInputError("the user must be a name of up to 64 letters, digits and . _ - + @")
    if role not in ROLES:
        raise InvalidInputError(f"the role must be one of {', '.join(ROLES)}")
    if not 0 < days <= _LONGEST_DAYS:
        raise InvalidInputError(f"a token lasts more than 0 and at most {_LONGEST_DAYS} days")


def project_id_of(memory: Memory, name: str) -> str:
    """Return the id of a project that is named by id, git remote or folder; the last two may be new."""
    context = memory.context
    if known := find_by_name(context.registry(), name):
        return known.project_id
    if (is_folder(name) or os.path.isdir(name)) and name.strip():
        if not os.path.isdir(os.path.expanduser(name)):
            raise NotFoundError(f"there is no folder {name}; give a project's id, git remote or folder")
        place = place_or_register(editor_for(context), ProjectName(project_path=name))
        if place.project_id is not None:
            return place.project_id
    elif "/" in repository_key(name):
        return register_named(editor_for(context), name).project_id
    raise NotFoundError(f"{name[:80]!r} is no project; give its git remote, or an id from `uams status`")
