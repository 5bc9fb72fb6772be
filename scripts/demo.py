"""One agent writes, another finds: a tour in a throwaway root. Add --semantic to search by meaning too."""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from environment import prepared, run

MEMORIES = [
    ["--title", "Order database", "--body", "Orders are stored in PostgreSQL 16, with nightly backups."],
    ["--title", "上线流程", "--body", "上线前先在预发环境跑冒烟测试，周五不要部署。"],
    ["--title", "金额", "--body", "金额一律用整数分存储。"],
]
QUESTIONS = [["where do we store orders?"], ["周五能部署吗"]]


def show(*arguments: str) -> None:
    print(f"\n$ uams {shlex.join(arguments)}", flush=True)
    run(*uams, *arguments, "--format", "text")


sys.stdout.reconfigure(encoding="utf-8")
is_semantic = "--semantic" in sys.argv
programs = prepared(".venv-demo", ".[semantic]" if is_semantic else ".")
with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
    uams = [programs / "uams", "--uams-root", Path(folder) / "memory-root"]
    subprocess.run([*uams, "init"], stdout=subprocess.DEVNULL, check=True)
    for memory in MEMORIES:
        show("--ai-identity", "claude", "write", *memory)
    if is_semantic:
        show("index", "--semantic")
        QUESTIONS.append(["how do we store money", "--semantic"])
    for question in QUESTIONS:
        show("--ai-identity", "codex", "search", *question, "--limit", "1")
