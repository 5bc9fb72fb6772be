"""What a caller of the server may do. Whoever opens a root on its own machine has no grant, and no limit."""

from __future__ import annotations

from datetime import datetime
from typing import NamedTuple

from uams_hybrid.errors import ForbiddenError
from uams_hybrid.messages import option
from uams_hybrid.text.decoding import clean_text

READ, WRITE, ADMIN = ROLES = ("read", "write", "admin")
LOCAL_USER = ""  # whoever opens the root on its own machine


def user_in(author: str | None) -> str:
    """Return the user of an author that `Grant.signed` made, such as `claude@ann`."""
    return (author or "").partition("@")[2].lower()


class Grant(NamedTuple):
    user: str
    role: str
    projects: frozenset[str] | None = None  # ids; None is all, present and future
    at_hand: str | None = None  # the id or remote of the project that the caller works in
    server: str = ""  # the URL by which the caller came
    expires_at: datetime | None = None
    reads_private: bool = False  # other people's private records too; only along with all projects

    @property
    def name(self) -> str:
        """The user, as `user_in` finds it in a stored author."""
        return clean_text(self.user).lower()

    @property
    def owners(self) -> frozenset[str]:
        """The users whose private records it may read. An admin also stands for the local user."""
        return frozenset((self.name, LOCAL_USER) if self.role == ADMIN else (self.name,))

    def sees(self, project_id: str | None) -> bool:
        """Tell whether it may read a project's memories. Everyone may read global ones."""
        return self.projects is None or project_id is None or project_id in self.projects

    def require(self, role: str, *, everywhere: bool = False) -> None:
        if ROLES.index(self.role) < ROLES.index(role):
            raise ForbiddenError(f"this needs the role {role}, and your token has {self.role}; ask an admin")
        if everywhere and self.projects is not None:
            raise ForbiddenError("this concerns all projects, and your token is for some; ask an admin")

    def require_change(self, project_id: str | None) -> None:
        """Refuse a change outside its projects, and to global memories, since those reach every project."""
        self.require(WRITE)
        if self.projects is not None and project_id not in self.projects:
            raise ForbiddenError(
                f"your token changes only the memories of {', '.join(sorted(self.projects))}, not global "
                "ones or another project's; name one of yours, as with " + option("project_id")
            )

    def signed(self, name: str) -> str:
        """Return an agent's or a session's name with the user's, which no other user can produce."""
        return f"{name.removesuffix(f'@{self.user}').replace('@', '_')}@{self.user}"
