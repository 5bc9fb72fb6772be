"""Discovery follows the settings that move a client's files."""

import json

from support import drop


def test_moved_rules_and_memories_are_found(memory, home, monkeypatch):
    monkeypatch.setenv("KIRO_HOME", str(home / "k"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "x"))
    drop(home, "k/steering/style.md", "Use tabs.")
    drop(home, "x/opencode/AGENTS.md", "Be brief.")
    drop(home, ".claude/settings.json", json.dumps({"autoMemoryDirectory": "~/kept"}))
    drop(home, "kept/tea.md", "Ann drinks oolong.")
    preview = memory.import_files(discover=True).to_json()
    assert sorted((source["kind"], source["newProjectPath"]) for source in preview["sources"]) == [
        ("agent-file", None),
        ("agent-file", None),
        ("native-memory", None),
    ]
