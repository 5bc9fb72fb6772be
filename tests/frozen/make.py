"""Freezes a root that has every kind of file: `python tests/frozen/make.py`, once for each format version.

It works in /tmp/example, so that the paths in the files are nobody's. A frozen root is never made again.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from uams_hybrid import Memory
from uams_hybrid.config import FORMAT_VERSION

WORK = Path("/tmp/example")
NOW = datetime(2026, 5, 8, 6, 0, tzinfo=UTC)


def opened(name="root", days_ago=0, identity="claude"):
    return Memory.open(WORK / name, identity=identity, clock=lambda: NOW - timedelta(days_ago))


def put(path, content):
    file = WORK / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def replace(file, old, new):
    assert old in file.read_text("utf-8")
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")


def entries(memory):
    decision = {"memory_type": "decision", "subject": "storage/orders", "project_id": "shop"}
    old = opened(days_ago=9).write("Order database", "Orders live in SQLite.", source="adr-001", **decision)
    memory.write(
        "Order database", "Orders live in PostgreSQL.", source="adr-007", tags=["db", "1.10"],
        supersedes=[old.entry_id], **decision,
    )  # fmt: skip
    memory.write(
        "金额", "金额一律用整数分存储。\n\n---\n不用浮点数。\n", memory_type="preference", subject="金额"
    )
    memory.archive(memory.write("Old host", "Staging ran on the attic box.", project_id="shop").entry_id)
    opened(days_ago=9).write("Freeze", "No deploys during the spring sale.", valid_until="2026-05-01T00:00Z")
    memory.pin(opened(days_ago=900).write("Fire drill", "The assembly point is the car park.").entry_id)
    memory.write("Tea", "Mei drinks oolong.", user_id="mei")
    memory.delete(memory.write("Mistake", "The wombat service is retired.").entry_id)
    memory.delete(memory.write("Erased", "Nothing of this is left.").entry_id, hard=True)
    pair = [memory.write("Port", f"The API listens on port {port}.").entry_id for port in (8080, 9090)]
    memory.resolve(*pair, both=True)
    memory.feedback(pair[0])
    put("root/memory/global/by hand.md", "# Printer\r\n\r\nThe printer jams on glossy paper.\r\n")
    put(
        "root/memory/global/手写.md",
        "---\n# mine\ndate: 2026-05-07\ncolour: red\n---\n周会改到周三下午。\n".encode("gbk"),
    )
    memory.ump.remember(
        {"kind": "procedural", "body": {"text": "Indent with tabs.", "structured": {"width": 4}}}
    )


def aged(memory):
    opened(days_ago=120).write(
        "Canteen", "The canteen closes at two. It was a sunny day. Nobody minded much."
    )
    opened(days_ago=900).write("Pager", "The pager rota starts on Mondays. It used to be otherwise.")
    memory.decay(apply=True)


def brought_in(memory):
    turns = [
        ("user", "Which port does staging use?"),
        ("assistant", "Staging uses 8443."),
        ("user", "Thanks, quokka."),
    ]
    lines = [
        {
            "id": str(at),
            "text": f"{role}: {text}",
            "session": "standup",
            "time": f"2026-05-07T09:3{at}:00+08:00",
        }
        for at, (role, text) in enumerate(turns)
    ]
    memory.import_files(put("chat.jsonl", "".join(f"{json.dumps(line)}\n" for line in lines)), is_global=True)
    memory.delete(memory.search("quokka")[0].entry_id)
    rules = "# Rules\n\n## Testing\n\nRun the linter before pushing.\n\n## 发布\n\n上线前先跑冒烟测试。\n"
    memory.import_files(put("shop/AGENTS.md", rules))
    memory.kb.create("handbook", description="How the shop is run")
    runbook = put("runbook.md", "# Runbook\n\n## Rolling back\n\nPress the blue button.\n")
    memory.kb.add_file("handbook", runbook, put("rota.txt", "Nobody works on holidays.\n"), tags=["ops"])
    memory.kb.delete_file("handbook", "rota.txt")


def work(memory):
    said = {"user": "Why is checkout slow?", "edit": "db/pool.py", "failed": "pytest: 1 failed"}
    said |= {"passed": "pytest", "plan": "[x] Profile it", "assistant": "A table scan."}
    memory.capture(
        "session-1", [{"role": role, "text": text} for role, text in said.items()], project_id="shop"
    )
    memory.handoff(
        goal="Speed up checkout", done=["Profiled it"], dead_ends=["A bigger pool"],
        open_questions=["Is staging as slow?"], next_steps=["加索引"], project_id="shop",
    )  # fmt: skip
    tasks = {
        title: memory.tasks.add(title, task_type="bug", project_id="shop").task.entry_id
        for title in ("Open one", "Claimed one", "Blocked one", "Done one")
    }
    memory.tasks.claim(tasks["Claimed one"], identity="codex")
    memory.tasks.block(tasks["Blocked one"], note="No access")
    memory.tasks.done(tasks["Done one"], note="Shipped")


def steered(memory):
    """What format 2 added."""
    memory.feedback(memory.write("Rounding", "Invoices round half to even.").entry_id, outcome="wrong")
    put("root/memory/global/diary.md", "The narwhal clinic called.\n")
    memory.delete(memory.search("narwhal")[0].entry_id, hard=True)
    memory.capture("private", [{"role": "user", "text": "Write about the axolotl."}], project_id="shop")
    memory.delete(session="private", hard=True, yes=True)


def forked(memory):
    remote = WORK / "remote.git"
    subprocess.run(["git", "init", "--quiet", "--bare", remote], check=True)
    entry_id = memory.write("Cache", "The cache lasts a day.").entry_id
    Memory.init(WORK / "other", forwarders=False)
    other = opened("other", identity="codex")
    for copy, span in ((memory, "a week"), (other, "an hour")):
        copy.sync(remote)
        replace(Path(copy.origin(entry_id).path), "a day", span)
    other.sync()
    memory.sync()


def main():
    frozen = Path(__file__).resolve().with_name(f"format-{FORMAT_VERSION}")
    if frozen.exists():
        sys.exit(f"{frozen} is frozen already")
    WORK.mkdir()
    os.environ.update(HOME=str(WORK / "home"), XDG_CONFIG_HOME=str(WORK / "home"))
    os.chdir(WORK)
    # A forwarder holds the path of this machine's Python.
    Memory.init(WORK / "root", forwarders=False)
    replace(WORK / "root/uams.toml", "# brief_tokens = 2000", "brief_tokens = 900")
    subprocess.run(["git", "init", "--quiet", "shop"], check=True)
    subprocess.run(
        ["git", "-C", "shop", "remote", "add", "origin", "git@example.com:me/shop.git"], check=True
    )
    memory = opened()
    memory.register_project(WORK / "shop", project_id="shop", aliases=[WORK / "shop-docs"])
    for part in (forked, aged, entries, brought_in, work, steered):
        part(memory)
    memory.search("orders", project_id="shop")
    shutil.copytree(memory.root, frozen, ignore=shutil.ignore_patterns("index", ".locks", ".git", "*.lock"))
    sums = [
        f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.relative_to(frozen.parent).as_posix()}\n"
        for file in sorted(frozen.rglob("*"))
        if file.is_file()
    ]
    frozen.with_suffix(".sha256").write_text("".join(sums), "utf-8")
    shutil.rmtree(WORK)


if __name__ == "__main__":
    main()
