"""Telling one repository on this machine from another, whatever its path and its address are now.

Nothing is written into a repository, so it is known by a file that git makes once and never touches again.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.store.checkouts import Checkout


class Birth(NamedTuple):
    time: int  # in nanoseconds; a move to another disk keeps it
    inode: int  # a rename keeps it, and a copy does not


class Sighting(NamedTuple):
    """A repository that was a project's when one copy of the root last looked."""

    copy: str
    birth: Birth
    top: str
    inner: str  # the project's folder below `top`

    def __str__(self) -> str:
        return f"{self.copy} {self.birth.time} {self.birth.inode} {self.top}//{self.inner}"

    @property
    def folder(self) -> str:
        return f"{self.top}/{self.inner}".rstrip("/")

    def is_of(self, birth: Birth | None, top: Path) -> bool:
        """Tell whether the repository at `top` is this one. A copy is it only in the original's stead."""
        if birth is None or birth.time != self.birth.time:
            return False
        return birth == self.birth or top.as_posix() == self.top or not os.path.lexists(self.top)


def birth_of(git_folder: Path) -> Birth | None:
    try:
        return Birth(os.stat(git_folder / "description").st_mtime_ns, os.stat(git_folder).st_ino)
    except OSError:
        return None


def configured_at(checkout: Checkout) -> int:
    """Return the latest time at which the repository may have got its address."""
    try:
        return os.stat(checkout.common / "config").st_mtime_ns
    except OSError:
        return 0


def inode_of(folder: str) -> int | None:
    try:
        return os.stat(folder).st_ino
    except (OSError, ValueError):
        return None


def sighting_of(copy: str, checkout: Checkout, inner: str) -> Sighting | None:
    birth = birth_of(checkout.common)
    return birth and Sighting(copy, birth, checkout.main_top.as_posix(), inner)


def parse_sighting(text: str) -> Sighting | None:
    try:
        copy, time, inode, place = text.split(" ", 3)
        top, _, inner = place.rpartition("//")
        return Sighting(copy, Birth(int(time), int(inode)), top, inner)
    except ValueError:
        return None
