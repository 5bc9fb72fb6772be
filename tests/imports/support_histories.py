"""What the tests of histories share."""

import json

from uams_hybrid.store.entries import entries_in

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def as_lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def stored_turns(root):
    """Return the turns of all sessions, those of the earliest session first."""
    files = (
        entries_in(path.relative_to(root).as_posix(), path.read_bytes())
        for path in root.glob("sessions/**/*.md")
    )
    return [
        turn for turns in sorted(filter(None, files), key=lambda turns: turns[0].created_at) for turn in turns
    ]


def said(root):
    return [turn.body for turn in stored_turns(root)]


def reasons(result):
    return [remark.reason for remark in result.remarks]
