"""Fixtures for the tests of the clients' configs."""

import os

import pytest

from uams_hybrid.clients import installer
from uams_hybrid.store.root import Root


@pytest.fixture(autouse=True)
def no_real_clients(monkeypatch):
    """Do not find the programs of whoever runs the tests."""
    monkeypatch.setattr("uams_hybrid.clients.catalog.which", lambda program: None)


def install(root, *agents, server=None, dry_run=False, semantic=None):
    return installer.install(Root(root), server, agents, dry_run=dry_run, semantic=semantic)


def uninstall(*agents, dry_run=False):
    return installer.uninstall(agents, dry_run=dry_run)


def outcomes(result):
    return {os.path.basename(file.path): file.outcome for client in result.clients for file in client.files}


def tree(folder):
    """Return every folder, link and file, with modes and bytes."""
    return {
        path.relative_to(folder).as_posix(): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }
