"""Check `uams install` against the real agent clients, from npm. Linux only; docs/clients.md has the results.

Run it with the Python in which uams-hybrid is installed. After the download, all happens in throwaway home
folders and in namespaces that have no network but loopback, and that end every process when the check does.
"""

import argparse
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from functools import partial
from pathlib import Path

from real_clients import CLIENTS, FAILING, SETTINGS, Client
from stand_in_model import Call, StandIn

CHECKOUT = Path(__file__).resolve().parent.parent
WITHOUT_US = [folder for folder in os.get_exec_path() if not shutil.which("uams", path=folder)]
PREFERENCE = "Indent with three spaces; 缩进用三个空格。"
RELEVANT = "The invoice exporter rounds half to even, as the auditors asked."
SEARCHED = "Pelicans are deployed on Thursdays."
FIX = "The folder was missing because a clean checkout has none. I added it to the setup script."
CAPTURE = """import json, sys, uams_hybrid
uams_hybrid.Memory.open(sys.argv[1]).capture("earlier", json.loads(sys.argv[2]), project_path=".")"""
PAUSES = "from uams_hybrid.privacy import pauses; print([one.is_for_all for one in pauses.read()])"
EARLIER = {
    "user": "*.txt files must end with a line break",
    "failed": f"{FAILING}\nls: cannot access 'no-such-folder': No such file or directory",
    "passed": FAILING,
    "assistant": FIX,
}


class Bench:
    """One project and one memory, which the clients use in turn, each from a home of its own."""

    def __init__(self, folder: Path, programs: Path) -> None:
        self.folder, self.programs = folder, programs
        self.root, self.project = folder / "Ann's 记忆 库", folder / "project"
        self.project.mkdir()
        self.last_prompt: str | None = None
        self.move_in("nobody")
        self.run("git", "init", "--quiet")
        self.uams("init")
        self.write("Indents", PREFERENCE, "--type", "preference", "--subject", "indents")
        self.write("Invoice exporter", RELEVANT)
        self.write("Pelicans", SEARCHED)
        turns = json.dumps([{"role": role, "text": text} for role, text in EARLIER.items()])
        self.run(sys.executable, "-c", CAPTURE, self.root, turns)

    def move_in(self, name: str) -> None:
        self.home = self.folder / name
        self.home.mkdir()
        if settings := SETTINGS.get(name.partition("-")[0]):
            (self.home / settings[0]).parent.mkdir(exist_ok=True)
            (self.home / settings[0]).write_text(settings[1].replace("PROJECT", str(self.project)))
        self.variables = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join(WITHOUT_US),
            "LANG": "C.UTF-8",
            "NO_COLOR": "1",
            "UAMS_UNATTENDED": "0",  # the turns stand in for a person's
        } | ({"PYTHONPATH": os.environ["PYTHONPATH"]} if "PYTHONPATH" in os.environ else {})

    def run(self, *command: object) -> str:
        """Return all that a command printed, which is also kept in the home folder's log."""
        words = list(map(str, command))
        # To a file, since a pipe would wait for the services that a client leaves running.
        with open(self.folder / f"{self.home.name}.log", "a+", encoding="utf-8", errors="replace") as log:
            print("$", *words, file=log, flush=True)
            start = log.tell()
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            try:
                variables = self.variables | {"PWD": str(self.project)}
                subprocess.run(words, cwd=self.project, env=variables, timeout=150, **streams)
            except subprocess.TimeoutExpired:
                print("(timed out)", file=log, flush=True)
            log.seek(start)
            return log.read()

    def uams(self, *arguments: str) -> str:
        return self.run(sys.executable, "-m", "uams_hybrid", "--uams-root", self.root, *arguments)

    def write(self, title: str, body: str, *flags: str) -> None:
        self.uams("write", "--title", title, "--body", body, "--source", "user-stated", *flags)

    def lists(self, program: Path, pattern: str) -> bool:
        """Ask a few times, since OpenCode 2 answers from a service that follows its config with a delay."""
        for _ in range(8):
            if re.search(pattern, re.sub(r"\x1b\[\d*m", "", self.run(program, "mcp", "list"))):
                return True
            time.sleep(1)
        return False

    def captured(self, answer: str) -> str:
        """Return the session's file, waiting for a last hook that the client did not wait for."""
        for _ in range(100):
            texts = [file.read_text("utf-8") for file in self.root.glob("sessions/**/*.md")]
            text = "".join(text for text in texts if f"{self.home.name}.txt" in text)
            if answer in text:
                break
            time.sleep(0.1)
        return text

    def imported(self, transcripts: str) -> list[str]:
        """Return the turns that an import of the client's transcripts gives a new root."""
        root = self.folder / f"{self.home.name} imported"
        for arguments in (["init"], ["import", self.home / transcripts]):
            self.run(sys.executable, "-m", "uams_hybrid", "--uams-root", root, *arguments)
        # The transcript knows that a program sent the prompt.
        text = "".join(file.read_text("utf-8") for file in root.glob("sessions/**/*.md"))
        return _turns(text.replace("\nautomated: ", "\nuser: "))

    def briefs_subagent(self, client: Client, program: Path) -> bool:
        prompt = "Have a helper count the herons."
        model = StandIn(client.delegation, "Counted.", None, only_after=prompt)
        arguments, variables = client.setup(model.url)
        self.variables |= variables
        self.run(program, *arguments, prompt)
        model.shutdown()
        # The session is dropped, so that the next client's brief still has the goal of the one before.
        for file in self.root.glob("sessions/**/*.md"):
            if prompt in file.read_text("utf-8"):
                file.unlink()
        return any(PREFERENCE in text and "Last handoff" not in text for text in model.other_requests)

    def pauses(self, client: Client, program: Path) -> bool:
        search = json.dumps(client.calls(Path())[2], ensure_ascii=False).replace("uams_search", "uams_pause")
        tool, given = json.loads(search.replace("query", "duration").replace("pelicans", "1h"))
        _, saved = self.take_turn(
            client, program, "Stop recording.", [_wait(client), (tool, given)], awaits=False
        )
        is_claimed = self.run(sys.executable, "-c", PAUSES).strip() == "[False]"
        return is_claimed and _roles(saved) == ["user"]

    def check(self, name: str) -> tuple[str, dict[str, bool]]:
        client = CLIENTS[name]
        self.move_in(name)
        file = self.project / f"{name}.txt"
        prompt = f"How does the invoice exporter round? Draft it in {file.name}"
        news = f"Sign your notes as {name.upper()}."
        save_news = partial(self.write, name, news, "--type", "preference", "--subject", name)
        calls = client.calls(file)
        # The search is made twice, since compaction may drop the result of the last call.
        when_full = save_news if client.tells_of_compaction else None
        model = StandIn([*calls, calls[-1]], f"{name} wrote the draft. 完成。", when_full)
        arguments, variables = client.setup(model.url)
        self.variables |= variables
        program = self.programs / name / "node_modules" / ".bin" / client.agent
        version = re.findall(r"\d+\.\d+\.\d+", self.run(program, "--version"))
        self.uams("install", "--agent", client.agent)
        is_listed = self.lists(program, client.listed)
        self.run(program, *arguments, prompt)
        model.shutdown()
        sent = [json.dumps(request, ensure_ascii=False) for request in model.requests] or [""]
        (self.folder / f"{name}.requests.jsonl").write_text("\n".join(sent), "utf-8")
        saved = self.captured(model.answer)
        seen = {
            "`mcp list` shows us": is_listed,
            "the rule block reached the model": "## Shared memory (uams)" in sent[0],
            "the brief reached the model": PREFERENCE in sent[0],
            "the relevant memory reached the model": RELEVANT in sent[0],
            "an MCP search reached the model": SEARCHED in "".join(sent) and SEARCHED not in sent[0],
            "the rule on the file reached the model": f"on this file\\n| {EARLIER['user']}" in "".join(sent),
            "the earlier fix followed the failed command": f"met before\\n| {FIX}" in "".join(sent[2:])
            and "met before" not in "".join(sent[:2]),
            "the prompt was captured once": saved.count(prompt) == 1,
            "the edit was captured": file.exists() and f"edit: {file.name}" in saved,
            "the failed command was captured": f"failed: {FAILING}" in saved and "No such file" in saved,
            "its transcript gives the same turns": self.imported(client.transcripts) == _turns(saved),
            "the answer was captured once": saved.count(model.answer) == 1,
            "nothing injected was captured": bool(saved)
            and PREFERENCE not in saved
            and RELEVANT not in saved,
            "doctor finds nothing wrong": '"healthy": true' in self.uams("doctor"),
            "the project has no litter": all(
                line.endswith(".txt") for line in self.run("git", "status", "-s", "--ignored").splitlines()
            ),
        }
        if name == "claude":
            seen["our tools were loaded at once"] = _is_loaded(model, "mcp__uams__uams_search")
        if when_full:
            seen["a fresh brief followed compaction"] = news in sent[-1]
        if self.last_prompt:
            seen["the brief held the last client's goal"] = self.last_prompt in sent[0]
        self.last_prompt = prompt
        seen["the tool that pauses stopped its own session alone"] = self.pauses(client, program)
        if client.delegation:
            seen["a subagent got its brief"] = self.briefs_subagent(client, program)
        self.uams("uninstall", "--agent", client.agent, "--yes")
        seen["after uninstall `mcp list` is empty"] = self.lists(program, "No MCP servers")
        return "".join(version[:1]), seen | (self.check_plugin(name, program) if client.plugin else {})

    def check_plugin(self, name: str, program: Path) -> dict[str, bool]:
        """Take a turn with the plugin before `uams` is on PATH, one after, and one after `uams install`."""
        client, seen = CLIENTS[name], {}
        self.install_plugin(f"{name}-bare", client, program)
        model, _ = self.take_turn(client, program, "Are you there?", [], awaits=False)
        seen["plugin without uams: it said so, and the prompt went through"] = "not on PATH" in str(
            model.requests
        )
        # In a new home, since Claude Code remembers for a while that a server failed.
        self.install_plugin(f"{name}-plugin", client, program)
        self.variables["PATH"] += os.pathsep + sysconfig.get_path("scripts")
        self.uams("init", "--default")
        for stage in ("plugin alone", "plugin and install"):
            file = self.project / f"{self.home.name}.txt"
            file.unlink(missing_ok=True)
            edit, _, (search, query) = client.calls(file)
            if stage == "plugin and install":
                self.uams("install", "--agent", client.agent)
            elif name == "claude":
                search = search.replace("__uams__", "__plugin_uams_uams__")
            prompt = f"How does the invoice exporter round? Draft it in {file.name}"
            model, saved = self.take_turn(client, program, prompt, [edit, _wait(client), (search, query)])
            sent = [json.dumps(request, ensure_ascii=False) for request in model.requests] or [""]
            listed = re.findall(
                r'"name": "\w*uams_write"', json.dumps([one["tools"] for one in model.requests[-1:]])
            )
            if name == "codex":  # it keeps the tools out of its requests until the model looks for them
                listed = re.findall(client.listed, self.run(program, "mcp", "list"))
            facts = {
                "one brief and one reminder": (sent[0].count(PREFERENCE), sent[0].count(RELEVANT)) == (1, 1),
                "each turn was captured once": _roles(saved) == ["user", "edit", "assistant"],
                "an MCP search reached the model": SEARCHED in sent[-1],
                "the tools were listed once": len(listed) == 1,
                "doctor finds it connected": '"message": "connected' in self.uams("doctor"),
            }
            seen |= {f"{stage}: {what}": is_seen for what, is_seen in facts.items()}
        return seen

    def install_plugin(self, home: str, client: Client, program: Path) -> None:
        self.move_in(home)
        self.variables |= client.setup("http://127.0.0.1")[1]
        for command in client.plugin:
            self.run(program, *(CHECKOUT if word == "CHECKOUT" else word for word in command.split()))

    def take_turn(
        self, client: Client, program: Path, prompt: str, calls: list[Call], *, awaits: bool = True
    ) -> tuple[StandIn, str]:
        """Return the model with its requests, and what was captured, which is then dropped."""
        before = set(self.root.glob("sessions/**/*.md"))
        model = StandIn(calls, "Drafted.", None)
        arguments, variables = client.setup(model.url)
        self.variables |= variables
        self.run(program, *arguments, prompt)
        model.shutdown()
        with open(self.folder / f"{self.home.name}.requests.jsonl", "a", encoding="utf-8") as log:
            log.writelines(json.dumps(request, ensure_ascii=False) + "\n" for request in model.requests)
        if awaits:
            self.captured(model.answer)
        saved = ""
        for file in set(self.root.glob("sessions/**/*.md")) - before:
            saved += file.read_text("utf-8")
            file.unlink()
        return model, saved


def _wait(client: Client) -> Call:
    """Return a command that gives our server time to start, since a client may not wait for it."""
    tool, given = client.calls(Path())[1]
    return tool, json.loads(json.dumps(given).replace(FAILING, "sleep 5"))


def _is_loaded(model: StandIn, name: str) -> bool:
    tools = {tool["name"]: tool for request in model.requests[:1] for tool in request["tools"]}
    return "ToolSearch" in tools and name in tools and not tools[name].get("defer_loading")


def _turns(conversation: str) -> list[str]:
    return [body.strip() for body in re.split(r"(?m)^<!-- turn .* -->$", conversation)[1:]]


def _roles(conversation: str) -> list[str]:
    return [turn.partition(":")[0] for turn in _turns(conversation)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CLIENT", help=f"of {', '.join(CLIENTS)}; default: all")
    parser.add_argument(
        "--folder", type=Path, default=CHECKOUT / "build" / "clients", help="for the downloads"
    )
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    names, folder = options.names or list(CLIENTS), options.folder.resolve()
    if set(names) - set(CLIENTS):
        parser.error(f"the clients are {', '.join(CLIENTS)}")
    sys.exit(_check(names, folder) if options.inside else _download_and_enter(names, folder))


def _download_and_enter(names: list[str], folder: Path) -> int:
    for name in names:
        if not (folder / name / "node_modules" / ".bin").exists():
            (folder / name).mkdir(parents=True, exist_ok=True)
            subprocess.run(["npm", "install", "--prefix", folder / name, CLIENTS[name].package], check=True)
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    apart = ["unshare", *as_root, "--net", "--pid", "--mount-proc", "--kill-child"]
    return subprocess.call([*apart, sys.executable, __file__, "--inside", "--folder", folder, *names])


def _check(names: list[str], folder: Path) -> int:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("this is not a network namespace with loopback alone")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # Not below the checkout, whose own files the clients would read as the project's.
    bench = Bench(Path(tempfile.mkdtemp(prefix="check-clients-")), folder)
    misses = 0
    for name in names:
        version, seen = bench.check(name)
        print(f"{CLIENTS[name].package} {version}")
        for what, is_seen in seen.items():
            print(f"  {'yes' if is_seen else 'NO ':<3} {what}", flush=True)
        misses += list(seen.values()).count(False)
    print(f"{misses} missed. Logs, requests and home folders are in {bench.folder}")
    return int(misses > 0)


if __name__ == "__main__":
    main()
