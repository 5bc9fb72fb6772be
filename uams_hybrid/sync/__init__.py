"""Syncing a root through a git remote. Git only carries the files: merging them is our own work.

`run` drives a sync. `merge` works out what the root's files become, `worktree` puts that on disk, and
`outgoing` chooses what is sent. The conditions here guard against loss and leaks, and many were found by
tests/sync/test_three_clones.py; run more of its seeds after changing one.
"""
