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
from support import drop, json_lines
from support_clients import no_real_clients  # noqa: F401
from support_documents import CHINESE, ENGLISH, as_docx, as_html, as_markdown, as_pdf
from support_manual import CHECKOUT, PAGES, anchors, blocks, code_spans, commands, examples, prose
from support_server import serving
from support_tour import all_commands, printed_by

from uams_hybrid import Memory
from uams_hybrid.cli.app import uams
from uams_hybrid.cli.options import Invocation
from uams_hybrid.mcp.server import TOOL_SETS
from uams_hybrid.store.scaffold import settings_file

# Every other command is run. Of these, the flags, files and extras are checked.
NOT_RUN = {
    r"pip install ": "it installs packages",
    r"uams (serve|ui|mcp)\b|/path/to/uams ": "it waits for a client",
    r"uams (join|leave)\b": "it needs a server",
    r"uams merge-projects ": "it needs the reader's own projects",
    r"uams eval .*\bdata/": "the data sets are not in the repository",
    r"python3? (-m )?(scripts|eval)[/.]|.*\bpytest ": "it takes minutes",
    r"chroma run |llama-server ": "it is another project's server",
    r"(flock .*)?tar ": "test_deployment.py runs it",
}
# The flags that load a model. They are parsed, and then the command runs without them.
MODEL_FLAGS = r" --(semantic|rerank-sample \d+|rerank)\b"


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
    elif named := re.search(r"\b(scripts|eval|tests)[/.]\w+", line):
        path = CHECKOUT / named[0].replace(".", "/")
        source = (path / "__main__.py" if path.is_dir() else path.with_suffix(".py")).read_text("utf-8")
        assert [flag for flag in re.findall(r"--[\w-]+", line) if f'"{flag}"' not in source] == []


def entry(entry_id, body, day="2026-05-08", **fields):
    fields = {"entryId": f"{entry_id}-25b8-4772-86ff-cac3b762f910", "createdAt": f"{day}T12:00"} | fields
    return f"---\n{yaml.safe_dump(fields)}---\n{body}\n"


class Reader:
    """Someone who follows a page in `~/code/shop`, and has the memories and files that the pages speak of."""

    def __init__(self, home, stack):
        self.home, self.root, self.folder, self._stack = home, home / ".uams", home / "code/shop", stack
        self._server = None
        self._env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        self.folder.mkdir(parents=True)
        (home / ".codex").mkdir()
        self._shell(
            "git init -q --template= && git remote add origin git@github.com:acme/shop.git && "
            "git -c user.name=a -c user.email=a@b commit -q --allow-empty -m 'Start the shop'"
        )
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
        if not line.startswith("uams ") or re.search(r"[|>$]", line):
            self._shell(line)
            return
        words = [os.path.expanduser(word) for word in shlex.split(line)[1:]]
        if output is None:
            printed_by(*words)
        else:
            assert _general(seen := _seen(words)) == _general(output), seen

    def _shell(self, line):
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", line], cwd=self.folder, env=self._env, capture_output=True
        )
        assert done.returncode == 0, (line, done.stdout, done.stderr)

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
            "theirs.ump.json": ("theirs.ump.json", lambda: json.dumps([_signed(record)])),
        }.items():
            if name in line.split():
                drop(self.folder, path, make())
        json_lines(self.folder / "my-questions.jsonl", [{"text": "orders", "relevant": ["3aaffd74"]}])

    def _localized(self, line):
        """Put a place of this test for each address and system folder."""
        line = re.sub(r"(?<= )eval/", f"{shlex.quote(CHECKOUT.as_posix())}/eval/", line)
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
    """Return the words that are the same in every run: no ids or paths, nor the order, which ids decide."""
    return sorted(re.sub(r"\b[0-9a-f]{8}(-[0-9a-f]{4})?\b|\S+\.md:\d+", "…", output).split())


@pytest.mark.skipif(sys.platform == "win32", reason="the examples are for a Unix shell")
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_the_commands_of_a_page_work_in_their_order(page, home, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ExitStack() as stack:
        reader = Reader(home, stack)
        monkeypatch.chdir(reader.folder)
        for line, output in commands(page):
            print("$", line)
            if why_not_run(line):
                check_unrun(line)
            else:
                reader.follow(line, output)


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


def test_the_settings_in_examples_exist():
    def tables(text):
        return tomllib.loads(re.sub(r"(?m)^# (?=\w+ = )", "", text))

    of_a_root = tables(settings_file(by_kit=False))
    source = "".join(file.read_text("utf-8") for file in (CHECKOUT / "uams_hybrid").rglob("*.py"))
    for page, text in examples("toml"):
        for table, settings in tables(text).items():
            for key in set(settings) - set(of_a_root.get(table, ())):
                assert f'user_table("{table}")' in source, (page, table)
                assert re.search(rf'\.(texts?|number|flag)\("{key}"', source), (page, key)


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
    folders = ("uams_hybrid", "tests", "eval", "scripts")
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
