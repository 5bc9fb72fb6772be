"""Syncing a root through a git remote. Git only carries the files: merging them is our own work."""
