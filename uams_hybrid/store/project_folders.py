"""Which project a folder belongs to.

A project follows its repository to a new path or a new remote. Another repository that takes over the old
path does not inherit the project: its `Birth` tells it from the others of this machine.
"""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.store.checkouts import (
    LOCAL_KEY,
    Checkout,
    checkout_of,
    join_key,
    key_of,
    source_of,
    split_key,
)
from uams_hybrid.store.places import compared_path
from uams_hybrid.times import read_time


class Birth(NamedTuple):
    """When `.git/description` was made, which git never touches again, and the inode of `.git`."""

    time: int  # in nanoseconds; a move to another disk keeps it
    inode: int  # a rename keeps it, and a copy does not


class Sighting(NamedTuple):
    """A record that one copy of the root saw a project's repository at `top`."""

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
        """Tell whether the repository at `top` is this one. A copy counts only if the original is gone."""
        if birth is None or birth.time != self.birth.time:
            return False
        return birth == self.birth or top.as_posix() == self.top or not os.path.lexists(self.top)


class Claim(NamedTuple):
    """What the registry knows of where a project lies."""

    project_id: str
    folders: tuple[str, ...]
    keys: tuple[str, ...]
    former_keys: Mapping[str, int]  # each with the time, in nanoseconds, at which its repository gave it up
    sightings: tuple[Sighting, ...]
    inode: int | None  # of its folder, if that was no repository
    changed_at: str
    in_passing: bool  # nobody asked for it: an agent merely worked there
    is_from_here: bool  # its folders were given on this machine
    copy: str  # the `copy_name` of the root that asks


def innermost(claims: list[Claim], path: str) -> tuple[str, str | None]:
    """Return the deepest folder that holds `path` for a project, and that project's id."""
    checkout = checkout_of(Path(path)) if claims else None
    holding = [
        (folder, claim.project_id)
        for claim in claims
        for folder in claim.folders
        if folder and _holds(folder, path) and _covers(claim, folder, path, checkout)
    ]
    while checkout:
        holding += ((f, project_id) for f, project_id in _in_checkout(claims, checkout) if _holds(f, path))
        # A repository that is no project's belongs to the project of the repository around it.
        is_settled = holding or checkout.top == checkout.top.parent
        checkout = None if is_settled else checkout_of(checkout.top.parent)
    return max(holding, key=lambda pair: len(pair[0]), default=("", None))


def follow(
    claim: Claim, folder: str, other_keys: Collection[str]
) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    """Return a project's folders and keys as its repository at `folder` now has them, if it has changed.

    Only its own checkout may change it: a second clone that is pointed elsewhere is other work.
    `other_keys` are those of all other projects.
    """
    if (checkout := checkout_of(Path(folder))) is None:
        return None
    birth, inner = birth_of(checkout.common), checkout.inner(Path(folder))
    here = (checkout.main_top / inner).as_posix()
    moved = {seen.folder: seen for seen in claim.sightings if seen.is_of(birth, checkout.main_top)}
    if not (moved or here in claim.folders):
        return None
    if claim.in_passing and not claim.keys and inner:
        return None  # a repository around it, such as that of the home folder, is not its own
    folders = tuple(dict.fromkeys(here if old in moved else old for old in claim.folders))
    stale = {join_key(f"{LOCAL_KEY}{seen.top}", inner) for seen in moved.values()}
    key = join_key(key_of(checkout), inner)
    # Two projects may not come to share an address: that would merge them at the next sync.
    is_taken = key in other_keys
    # With several addresses it is a union of projects, and nothing tells which was this checkout's.
    addresses = [own for own in claim.keys if not own.startswith(LOCAL_KEY)]
    if len(addresses) == 1 and not is_taken and _has_left(checkout, split_key(addresses[0])[0]):
        stale.update(addresses)
    keys = tuple(own for own in claim.keys if own == key or own not in stale)
    if key not in keys and (not is_taken or key.startswith(LOCAL_KEY)):
        keys += (key,)
    seen = sighting_of(claim.copy, checkout, inner)
    is_changed = (folders, keys) != (claim.folders, claim.keys) or (seen and seen not in claim.sightings)
    return (folders, keys) if is_changed else None


def updated_sightings(claim: Claim, worked_in: Sequence[str]) -> set[Sighting]:
    """Return a project's sightings, with new ones for the repositories of the folders `worked_in`."""
    repositories = {checkout.common for checkout in map(checkout_of, map(Path, worked_in)) if checkout}
    new: dict[str, Sighting] = {}
    for folder in filter(Path.is_absolute, map(Path, claim.folders)):
        checkout = checkout_of(folder)
        if checkout and checkout.common in repositories:
            seen = sighting_of(claim.copy, checkout, checkout.inner(folder))
            new |= {seen.folder: seen} if seen else {}
    births = {seen.birth.time for seen in new.values()}
    outdated = {seen for seen in _seen_here(claim) if seen.folder in new or seen.birth.time in births}
    return {*claim.sightings} - outdated | {*new.values()}


def is_same_project(
    keys: Collection[str],
    folders: Collection[str],
    other_keys: Collection[str],
    other_folders: Collection[str],
) -> bool:
    """Tell whether projects from two roots are the same. Two machines may keep other work at one path."""
    addresses, other_addresses = _addresses_in(keys), _addresses_in(other_keys)
    if keys and other_keys and (addresses or other_addresses) and addresses.isdisjoint(other_addresses):
        return False
    return bool({*keys} & {*other_keys} or {*folders} & {*other_folders} - {""})


def _holds(folder: str, path: str) -> bool:
    return compared_path(path + "/").startswith(compared_path(folder.rstrip("/") + "/"))


def _addresses_in(keys: Iterable[str]) -> set[str]:
    return {split_key(key)[0] for key in keys if not key.startswith(LOCAL_KEY)}


def _covers(claim: Claim, folder: str, path: str, checkout: Checkout | None) -> bool:
    """Tell whether a folder that a project was given is still its own, down to `path`."""
    own = checkout if checkout and _holds(checkout.top.as_posix(), folder) else checkout_of(Path(folder))
    if own is None and os.path.isdir(folder) and any(seen.folder == folder for seen in _seen_here(claim)):
        return False  # its repository has left, and this is a new folder of that name
    is_top = own is not None and own.top.as_posix() == folder
    if is_top and not claim.keys and claim.inode not in (None, inode_of(folder)):
        return False  # the folder has left, and a repository has taken its name
    if claim.in_passing and not (is_top or (own and claim.keys)):
        # Having once worked in ~/Documents must not make one project of all that lies there.
        return _holds(path, folder)
    return own is None or not _is_replaced(claim, own)


def _in_checkout(claims: list[Claim], checkout: Checkout) -> Iterator[tuple[str, str]]:
    """Yield the folders that projects have in this repository, wherever they were registered."""
    top, key, birth = checkout.top.as_posix(), key_of(checkout), birth_of(checkout.common)
    has_worktrees = os.path.isdir(checkout.common / "worktrees")
    # A copy that has a project of its own does not also inherit its original's.
    is_known = any(seen.birth == birth for claim in claims for seen in claim.sightings)
    for claim in claims:
        fitting = (seen for seen in claim.sightings if seen.is_of(birth, checkout.main_top))
        inners = [seen.inner for seen in fitting if seen.birth == birth or not is_known]
        by_key = [inner for own, inner in map(split_key, _keys_for(claim, key, birth)) if own == key]
        if by_key and not (key.startswith(LOCAL_KEY) and _is_replaced(claim, source_of(checkout))):
            inners += by_key
        for folder in map(Path, filter(os.path.isabs, claim.folders if has_worktrees else ())):
            other = checkout_of(folder)
            if other and other.common == checkout.common and not _is_replaced(claim, other):
                inners.append(other.inner(folder))
        yield from ((f"{top}/{inner}".rstrip("/"), claim.project_id) for inner in inners)


def _keys_for(claim: Claim, key: str, birth: Birth | None) -> list[str]:
    """Return the project's keys that count for a clone. A former key counts only for an older clone.

    A newer clone of an address that the project has left, such as a template's, is other work.
    """
    left = dict(claim.former_keys)
    if any(split_key(own)[0] == key for own in claim.keys) and not key.startswith(LOCAL_KEY):
        # Its repository may have changed its remote since the registry was last saved.
        for seen in _seen_here(claim):
            own = checkout_of(Path(seen.top))
            if own and birth_of(own.common) == seen.birth and _has_left(own, key):
                left |= dict.fromkeys(claim.keys, configured_at(own))
    return [own for own in (*claim.keys, *left) if own not in left or not birth or birth.time <= left[own]]


def _has_left(checkout: Checkout, address: str) -> bool:
    """Tell whether a repository now has another remote than `address`."""
    key = key_of(checkout)
    return key != address and not key.startswith(LOCAL_KEY) and not address.startswith(LOCAL_KEY)


def _is_replaced(claim: Claim, checkout: Checkout) -> bool:
    """Tell whether the repository that lies where a project's did is another one."""
    addresses, key, birth = _addresses_in(claim.keys), key_of(checkout), birth_of(checkout.common)
    if not claim.keys or key in addresses or any(s.is_of(birth, checkout.main_top) for s in claim.sightings):
        return False
    if not claim.is_from_here:
        return bool(addresses)
    if birth is None:
        return bool(addresses) and not key.startswith(LOCAL_KEY)
    if any(seen.top == checkout.main_top.as_posix() for seen in _seen_here(claim)):
        return True
    # There is no sighting yet, but a repository that is younger than the project cannot be the project's.
    registered = read_time(claim.changed_at)
    return bool(registered and birth.time > registered.timestamp() * 1e9)


def _seen_here(claim: Claim) -> list[Sighting]:
    return [seen for seen in claim.sightings if seen.copy == claim.copy]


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
