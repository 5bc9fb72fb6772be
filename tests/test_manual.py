"""The manual is true: its examples run as they stand, and what it names exists."""

import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import click
import pytest
import yaml
from support import Cli, drop
from support_clients import no_real_clients  # noqa: F401
from support_documents import CHINESE, ENGLISH, as_docx, as_html, as_markdown, as_pdf
from support_inprocess import printed_by
from support_manual import CHECKOUT, PAGES, anchors, blocks, code_spans, commands, examples, prose
from support_server import serving
from support_tour import all_commands
from support_windows import posix_only

from uams_hybrid import Memory
from uams_hybrid.cli.commands import uams
from uams_hybrid.cli.invocation import Invocation
from uams_hybrid.config import user_config_path
from uams_hybrid.mcp.server import TOOL_SETS

# Every other command is run. Of these, the flags, files and extras are checked.
NOT_RUN = {
    r"pip install ": "it installs packages",
    r"uams (serve|ui|mcp)\b|/path/to/uams ": "it waits for a client",
    r"uams (join|leave)\b": "it needs a server",
    r"uams merge-projects ": "it needs the reader's own projects",
    r"uams eval .*\bdata/": "the data sets are not in the repository",
    r"python3? (-m )?(scripts|eval)[/.]|.*\bpytest ": "it takes minutes",
    r"(claude|codex) plugin |gemini extensions ": "scripts/check_clients.py runs it with the real client",
    r"chroma run |llama-server ": "it is another project's server",
    r"(flock .*)?tar ": "test_deployment.py runs it",
}
# The flags that load a model. They are parsed, and then the command runs without them.
MODEL_FLAGS = r" --(semantic|rerank-sample \d+|rerank)\b"
# These start from an empty home folder. The other pages speak of memories that the reader already has.
GUIDES = ("docs/guide.md", "docs/guide.zh.md")
# Commands that take a second or more: they load a parser or a dictionary, or need other processes.
SLOW = r"uams (eval|kb add-file|sync)\b|curl |.*\| uams hook "


def why_not_run(line):
    return next((reason for pattern, reason in NOT_RUN.items() if re.match(pattern, line)), None)


def parse(arguments):
    """Let click read a command line, without running it."""
    command, context = uams, None
    while isinstance(command, click.Group):
        context = command.make_context(command.name, arguments, context, obj=Invocation())
        verb = context._protected_args + context.args
        _, command, arguments = command.resolve_command(context, verb)
    command.make_context(command.name, arguments, context)


def check_unrun(line):
    words = shlex.split(line)
    if Path(words[0]).name == "uams":
        parse(words[1 : words.index(">") if ">" in words else None])
    elif words[0] == "pip":
        extras = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
        assert set(re.findall(r"[\[,](\w+)(?=[\],])", line)) <= set(extras["optional-dependencies"])
    elif named := re.search(r"\b(scripts|eval|tests)([/.](?!py\b)\w+)+", line):
        path = CHECKOUT / named[0].replace(".", "/")
        source = (path / "__main__.py" if path.is_dir() else path.with_suffix(".py")).read_text("utf-8")
        assert [flag for flag in re.findall(r"--[\w-]+", line) if f'"{flag}"' not in source] == []


def entry(entry_id, body, day="2026-05-08", **fields):
    fields = {"entryId": f"{entry_id}-25b8-4772-86ff-cac3b762f910", "createdAt": f"{day}T12:00"} | fields
    return f"---\n{yaml.safe_dump(fields)}---\n{body}\n"


class Reader:
    """Someone who has Claude Code and Codex, and follows a page in the repository `~/code/shop`."""

    def __init__(self, home, stack):
        self.home, self.root, self.folder, self._stack = home, home / ".uams", home / "code/shop", stack
        self._server = None
        self._ids = {}  # of what was saved: those that the page shows, and this run's
        self._env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        self.folder.mkdir(parents=True)
        (home / ".claude").mkdir()
        (home / ".codex").mkdir()
        self._shell(
            "git init -q --template= -b main && git remote add origin git@github.com:acme/shop.git && "
            "git -c user.name=a -c user.email=a@b commit -q --allow-empty -m 'Start the shop'"
        )

    def save_memories(self):
        """Make the project and the memories that the reference pages name."""
        Memory.init(self.root)
        with Memory.open() as memory:
            memory.register_project(self.folder, project_id="shop")
        entries = "memory/projects/shop/active/entries"
        for path, text in {
            f"{entries}/orders.md": entry("3aaffd74", "Orders live in MySQL.", "2026-05-01"),
            f"{entries}/orders-2.md": entry("91be02c1", "Orders live in SQLite.", "2026-05-02"),
            f"{entries}/a.md": entry("cc5e03f3", "Staging listens on port 8443.", aiIdentity="claude"),
            f"{entries}/b.md": entry(
                "7ab7fbdc", "Staging listens on port 9443.", "2026-05-09", author="codex"
            ),
            "tasks/projects/shop/active/index.md": entry("16b345b8", "Index the orders."),
        }.items():
            drop(self.root, path, text)

    def follow(self, line, output):
        self._provide(line)
        line = self._localized(line)
        if re.match(r"uams ", line):
            check_unrun(line)
            line = re.sub(MODEL_FLAGS, "", line)
            line = re.sub(r"^uams eval\b", "uams eval --sample 3", line)
        if not line.startswith("uams ") or re.search(r"[|$]", line):
            seen = self._shell(line)
        else:
            command, _, file = line.partition(" > ")
            words = [os.path.expanduser(word) for word in shlex.split(command)[1:]]
            seen = printed_by(*words) if output is None else _seen(words)
            if file:
                drop(self.folder, file, seen)
        if output is not None:
            assert _general(seen) == _general(output), seen
            self._ids |= zip(*(re.findall(r"Saved (\w{8}) ", text) for text in (output, seen)), strict=True)

    def _shell(self, line):
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", line], cwd=self.folder, env=self._env, capture_output=True
        )
        assert done.returncode == 0, (line, done.stdout, done.stderr)
        return done.stdout.decode()

    def _provide(self, line):
        """Make the files that a command names."""
        turn = {"speaker": "Ann", "dia_id": "D1:1", "text": "I keep bees."}
        talk = {"session_1": [turn], "session_1_date_time": "1:56 pm on 8 May, 2023"}
        question = {"question": "Who keeps bees?", "answer": "Ann", "evidence": ["D1:1"], "category": 4}
        record = {"kind": "semantic", "body": {"text": "Releases are on Tuesdays."}}
        for name, (path, make) in {
            "CLAUDE.md": ("CLAUDE.md", lambda: "# Build\n\nRun make first.\n"),
            "~/Notes": (self.home / "Notes/Bees.md", lambda: "Bees swarm in May.\n"),
            "runbook.pdf": ("runbook.pdf", partial(as_pdf, ENGLISH)),
            "规范.docx": ("规范.docx", partial(as_docx, CHINESE)),
            "docs/": ("docs/handbook.md", partial(as_markdown, ENGLISH)),
            "locomo10.json": (
                "locomo10.json",
                lambda: json.dumps([{"conversation": talk, "qa": [question]}]),
            ),
            "my-questions.jsonl": (
                "my-questions.jsonl",
                lambda: json.dumps({"text": "orders", "relevant": ["3aaffd74"]}),
            ),
            "theirs.ump.json": ("theirs.ump.json", lambda: json.dumps([_signed(record)])),
        }.items():
            if name in line.split():
                drop(self.folder, path, make())

    def _localized(self, line):
        """Put a place of this test for each address and system folder."""
        line = re.sub(r"(?<= )eval/", f"{shlex.quote(CHECKOUT.as_posix())}/eval/", line)
        line = re.sub(r"\b[0-9a-f]{8}\b", lambda shown: self._ids.get(shown[0], shown[0]), line)
        line = line.replace(" /srv/", " ~/srv/")
        if "git@example.com:me/memory.git" in line:
            self._shell("git init -q --bare --template= ~/memory.git")
            line = line.replace("git@example.com:me/memory.git", "~/memory.git")
        assert set(re.findall(r"\w+://[^/ ]+", line)) <= {"https://example.org", "http://127.0.0.1:8267"}
        if "https://example.org" in line:
            line = line.replace("https://example.org", self._web_site())
        if line.startswith("curl "):
            line = line.replace("http://127.0.0.1:8267", self._team_server()) + " --fail --noproxy '*'"
        return line

    def _web_site(self):
        site = drop(self.home, "site/faq", as_html(ENGLISH)).parent

        class Pages(SimpleHTTPRequestHandler):
            def guess_type(self, path):
                return "text/html"

        server = self._stack.enter_context(HTTPServer(("127.0.0.1", 0), partial(Pages, directory=site)))
        Thread(target=server.serve_forever, args=(0.01,)).start()
        self._stack.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def _team_server(self):
        if not shutil.which("curl"):
            pytest.skip("needs curl on the PATH")
        if self._server is None:
            self._server = self._stack.enter_context(serving(self.root))
            token = self._server.token()
            self._env |= {"URL": self._server.url, "TOKEN": token, "UAMS_TOKEN": token}
        return self._server.url


def _signed(record):
    Memory.init("their-root")
    with Memory.open("their-root") as memory:
        return memory.ump.get({"id": memory.ump.remember(record)["id"]})["record"]


def _seen(words):
    """Return what a terminal shows of a command, warnings included."""
    with redirect_stdout(io.StringIO()) as screen, redirect_stderr(screen):
        uams.main([*words, "--format", "text"], "uams", standalone_mode=False, obj=Invocation())
    return screen.getvalue()


def _general(output):
    """Return the words that are the same in every run: no ids, paths or present dates, nor the order."""
    varying = r"\b[0-9a-f]{8}(-[0-9a-f]{4})?\b|\S+\.md:\d+|(?!2026-05)\d{4}-\d\d-\d\d( \d\d:\d\d)?"
    # Where two memories tie, their random ids decide which comes first.
    return sorted(re.sub(varying, "…", output).split())


def _page_to_follow(page):
    is_slow = any(re.match(SLOW, line) for line, _ in commands(page) if not why_not_run(line))
    return pytest.param(page, marks=[pytest.mark.slow] if is_slow else [])


@posix_only("the examples are for a Unix shell")
@pytest.mark.parametrize(
    "page",
    [
        _page_to_follow(page)
        for page in PAGES
        # Another test checks that the Chinese README has the commands of the English one.
        if page != "README.zh.md" and not all(why_not_run(line) for line, _ in commands(page))
    ],
)
@pytest.mark.slow
def test_the_commands_of_a_page_work_in_their_order(page, home, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ExitStack() as stack:
        reader = Reader(home, stack)
        monkeypatch.chdir(reader.folder)
        if page not in GUIDES:
            reader.save_memories()
        for line, output in commands(page):
            if not why_not_run(line):
                print("$", line)
                reader.follow(line, output)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "README.zh.md"])
def test_an_agent_is_handed_what_the_readme_shows(page, root, tmp_path):
    def send(session, name, **fields):
        event = json.dumps({"hook_event_name": name, "session_id": session, "cwd": str(tmp_path), **fields})
        return Cli(root).run("hook", "--agent", "claude", input=event).stdout

    shown = blocks(page)[0][1]
    first, last = re.findall("“(.+?)”", prose(page))[:2]
    turns = dict.fromkeys([("user", first), *re.findall(r"(?m)^\| (user|assistant): (.+)", shown)])
    turns = [{"role": role, "text": text} for role, text in turns]
    with Memory.open(root) as memory:
        memory.capture("earlier", turns, project_path=tmp_path)
        memory.handoff(goal="Fix the typo in the footer.", project_path=tmp_path)
    send("later", "SessionStart")
    handed = json.loads(send("later", "UserPromptSubmit", prompt=last))["hookSpecificOutput"]
    assert _general(handed["additionalContext"]) == _general(shown)


def test_the_commands_that_are_not_run_name_real_flags_files_and_extras():
    for line in sorted({line for page in PAGES for line, _ in commands(page) if why_not_run(line)}):
        print("$", line)
        check_unrun(line)


def test_a_renamed_flag_is_noticed_in_a_command_that_is_not_run():
    for line in ("uams serve --prot 1", "uams token create --user ann --rol read", "uams servus"):
        with pytest.raises(click.UsageError):
            check_unrun(line)
    for line in ("python eval/load.py --client 3", 'pip install ".[semantic,vectors]"'):
        with pytest.raises(AssertionError):
            check_unrun(line)


def test_no_example_is_passed_over():
    here = {"sh", "console", "python", "toml", "json", "markdown"}
    output, in_test_deployment = {"text"}, {"caddyfile", "nginx"}
    known = here | output | in_test_deployment
    assert [(page, kind) for page in PAGES for kind, _ in blocks(page) if kind not in known] == []
    assert [page for page in PAGES if "```" in prose(page)] == []
    lines = [line for page in PAGES for line, _ in commands(page)]
    assert {why_not_run(line) for line in lines} == {None, *NOT_RUN.values()}


def test_the_python_examples_run(capsys):
    for page, text in examples("python"):
        exec(compile(text, page, "exec"), {})
    printed = capsys.readouterr().out
    for expected in ("金额一律用整数分存储", "needs a subject", '"text": "Indent with tabs."'):
        assert expected in printed


def test_the_settings_in_examples_exist(memory):
    def warnings_about(settings):
        drop(user_config_path().parent, "config.toml", settings)
        with Memory.open(memory.root) as reopened:
            return reopened.status().warnings

    for page, text in examples("toml"):
        settings = re.sub(r"(?m)^# (?=\w+ = )", "", text)
        assert warnings_about(settings) == (), page
        assert warnings_about(f"{settings}invented = 1\n"), page


def test_json_and_front_matter_in_examples_can_be_read():
    values = [json.loads(text) for _, text in examples("json")]
    (client,) = (value["mcpServers"]["uams"] for value in values if "mcpServers" in value)
    parse(client["args"])
    for page, text in examples("markdown"):
        assert isinstance(yaml.safe_load(text.split("---\n")[1]), dict), page


def test_the_commands_and_flags_in_the_prose_exist():
    flags = {
        name: {flag for option in command.params for flag in option.opts} | {"--help"}
        for name, command in all_commands(with_groups=True).items()
    }
    unknown = []
    for page, span in code_spans():
        words = span.removeprefix("uams ").split()
        name = next((name for name in (" ".join(words[:2]), words[0]) if name in flags), None)
        if name:
            unknown += [(page, span) for flag in re.findall(r" (--[\w-]+)", span) if flag not in flags[name]]
        elif re.match(r"uams [a-z]", span):
            unknown.append((page, span))
    assert unknown == []


def test_the_source_files_in_the_prose_exist():
    folders = ("uams_hybrid", "tests", "eval", "examples", "scripts")
    files = [file.as_posix() for folder in folders for file in (CHECKOUT / folder).rglob("*.py")]
    named = [(page, span) for page, span in code_spans() if re.fullmatch(r"\w+/[\w/]+\.py", span)]
    assert named
    assert [(page, span) for page, span in named if not any(f.endswith(f"/{span}") for f in files)] == []


def test_every_command_flag_and_tool_is_documented():
    docs = "".join(text for page, text in PAGES.items() if page.startswith("docs/"))
    every = all_commands(with_groups=True).values()
    options = [option for command in every for option in command.params if isinstance(option, click.Option)]
    names = [option.opts[0] for option in options] + [command.name for command in every]
    names += [name for tool in TOOL_SETS["all"] for name in (tool.name, *tool.properties)]
    assert [name for name in names if not re.search(rf"[` ]{name}[` \n]", docs)] == []


def test_links_lead_to_a_file_and_a_heading():
    links = [
        (page, *link) for page in PAGES for link in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", prose(page))
    ]
    assert links
    broken = []
    for page, path, anchor in links:
        target = ((CHECKOUT / page).parent / path).resolve() if path else CHECKOUT / page
        if not target.exists() or (anchor and anchor not in anchors(target.relative_to(CHECKOUT).as_posix())):
            broken.append((page, path, anchor))
    assert broken == []


def test_both_readmes_give_the_same_commands_and_name_every_page():
    assert commands("README.md") == commands("README.zh.md")
    pages = [page for page in PAGES if page.startswith(("docs/", "models/"))]
    for readme in ("README.md", "README.zh.md"):
        assert [page for page in pages if f"({page})" not in PAGES[readme]] == []


def test_both_guides_take_the_same_steps():
    english, chinese = ([re.sub(r'"[^"]*"', "…", line) for line, _ in commands(page)] for page in GUIDES)
    assert english == chinese
