"""Checking memories against the code, in real repositories."""

import subprocess

import pytest
from support import Cli, snapshot
from support_hooks import Session
from support_server import limited_to
from support_windows import posix_only

from uams_hybrid import Memory, processes
from uams_hybrid.grants import Grant
from uams_hybrid.search.code import CodeCheck
from uams_hybrid.store import code_history, scan, usage
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.code_verdicts import Verdicts
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.text.code_names import code_names, gone_remark
from uams_hybrid.text.definitions import defined_in

TAX = "import rates\n\n\ndef calculate_tax(order):\n    return rates.look_up_rate(order)\n"
INVOICE = "class Invoice:\n    def total_due(self):\n        return 1\n\n    def send(self):\n        pass\n"
NOTE = "Tax is rounded by `calculate_tax()` in billing/tax.py."


class Repository:
    def __init__(self, folder):
        self.folder = folder

    def git(self, *arguments):
        command = ["git", "-C", self.folder, "-c", "user.name=t", "-c", "user.email=t@example.com"]
        return subprocess.run([*command, *arguments], check=True, capture_output=True, text=True).stdout

    def commit(self, files):
        """Write these files, remove those that are None, and commit."""
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text, "utf-8")
        self.git("add", "--all")
        self.git("commit", "--quiet", "-m", "Change")


@pytest.fixture
def repo(tmp_path, memory):
    made = Repository((tmp_path / "商店 shop").resolve())
    made.folder.mkdir()
    made.git("init", "--quiet", "-b", "main")
    made.commit({"billing/tax.py": TAX, "billing/models.py": INVOICE})
    made.id = memory.register_project(made.folder).project.project_id
    return made


@pytest.fixture
def refreshes(monkeypatch):
    """Runs each refresh in this process, which is quicker and leaves nothing to wait for."""
    started = []

    def run(_, index_folder, top):
        started.append(top)
        code_history.update(Verdicts(index_folder, checkout_of(top)))

    monkeypatch.setattr(processes, "start_detached", run)
    return started


@pytest.fixture
def gone(memory, repo, refreshes):
    memory.index()

    def check(text, folder=repo.folder):
        return CodeCheck(memory.context, ProjectName(project_path=folder)).gone(repo.id, text)

    return check


@pytest.mark.parametrize(
    ("text", "paths", "symbols"),
    [
        (NOTE, ["billing/tax.py"], ["calculate_tax"]),
        ("税在billing/tax.py的calculate_tax里算。", ["billing/tax.py"], ["calculate_tax"]),
        (
            "See .\\src\\tax.py:12, or t/test_tax.py::test_rounding.",
            ["src/tax.py", "t/test_tax.py"],
            ["test_rounding"],
        ),
        (
            "`Invoice`, TaxRule, MAX_RATE and send() in the Makefile",
            ["Makefile"],
            ["Invoice", "TaxRule", "MAX_RATE", "send"],
        ),
        ("tax_rates.json is read once", ["tax_rates.json"], []),
        ("Send the invoice(s) to the API, with `deploy` and --dry_run.", [], []),
        ("https://example.com/billing/tax.py, web1:billing/tax.py and ~/billing/tax.py", [], []),
    ],
)
def test_what_is_taken_for_a_name(text, paths, symbols):
    names = code_names(text)
    assert [name.text for name in names if name.is_path and name.text.isascii()] == paths
    assert [name.text for name in names if not name.is_path] == symbols


@pytest.mark.parametrize(
    ("extension", "defining", "using"),
    [
        (
            "py",
            ["    async def it(x):", "it = 3", "it: int = 3"],
            ["import it", "    it=3,", "it == 3", "it(x)"],
        ),
        (
            "ts",
            [
                "export default function it() {",
                "export const it = (x) =>",
                "  async it(x: X): Y {",
                "type it = X",
            ],
            ["const it = require('it')", "  type it,", "it('x', function () {", "import { it } from 'x'"],
        ),
        (
            "go",
            ["func (s *Store) it(x int) {", "func it[T any]() {", "type it struct {"],
            ["\tit(x)", "\tx := it()"],
        ),
        ("rs", ["pub(crate) async fn it() {", "pub struct it {"], ["use x::it;", "impl it for X {"]),
        (
            "java",
            ["  public Map<A, B> it(int x) {", "  static final int it = 3;"],
            ["  return it(x,", "  X x = new it(", "  * Calls it(x)", "  a, it(x),"],
        ),
        ("c", ["static char *it(void)", "#define it 3", "struct it {"], ["  struct it x;", "  else it(x,"]),
        ("rb", ["  def self.it"], ["  x.it"]),
        ("md", [], ["def it():"]),
    ],
)
def test_definitions_are_told_from_uses(extension, defining, using):
    assert [line for line in defining + using if defined_in(line, f"a.{extension}") == "it"] == defining


def test_a_remark_stays_short():
    assert gone_remark([], {}) is None
    assert gone_remark(list("abcdef"), {"b": "x"}) == "gone from the code: a, b (now x), c, d and 2 more"


@pytest.mark.slow
def test_the_first_search_after_a_commit_is_marked_and_health_lists_it(root, memory, repo):
    entry_id = memory.write("Tax", NOTE, project_path=repo.folder).entry_id
    memory.write("Tax elsewhere", f"{NOTE} That holds in any project.")
    assert [hit.to_json()["goneFromCode"] for hit in memory.search("tax", project_id=repo.id)] == [[], []]
    repo.commit({"billing/tax.py": None})
    health = Cli(root)("health")
    assert health["healthy"]
    assert [(one["entryId"], one["goneFromCode"]) for one in health["namingGoneCode"]] == [
        (entry_id, ["calculate_tax", "billing/tax.py"])
    ]
    hits = memory.search("tax", project_id=repo.id)
    assert {hit.title: hit.gone_from_code for hit in hits} == {
        "Tax": ("calculate_tax", "billing/tax.py"),
        "Tax elsewhere": (),
    }
    for command in (["search", "tax"], ["health"]):
        shown = Cli(root).run(*command, "--format", "text", cwd=repo.folder).stdout
        assert "gone from the code: calculate_tax, billing/tax.py" in shown


def test_a_new_session_is_told_and_its_prompts_need_no_git(root, memory, repo, refreshes, monkeypatch):
    monkeypatch.setattr(scan, "start", lambda *arguments: None)
    briefed = memory.write("Models", "Keep billing/models.py small.", project_id=repo.id).entry_id
    for entry_id in (briefed, memory.write("Anywhere", "Read any billing/tax.py twice.").entry_id):
        memory.pin(entry_id)
    reminded = memory.write("Rounding", NOTE, project_id=repo.id).entry_id
    repo.commit({"billing/tax.py": None, "billing/models.py": None, "billing/invoice.py": INVOICE})
    session = Session(root, repo.folder)
    brief = session.start()
    assert "small.\n(gone from the code: billing/models.py (now billing/invoice.py))\n" in brief
    assert "twice." in brief and brief.count("gone from the code") == 1
    assert "gone from the code: calculate_tax, billing/tax.py" in session.prompt("How is tax rounded?")
    assert len(refreshes) == 1
    uses = usage.read(root)
    assert uses[briefed].weight and not uses[briefed].last and uses[reminded].last


def test_only_what_the_repository_had_and_lacks_is_gone(repo, gone):
    repo.commit({"node_modules/x/pad.js": "function padLeft() {}\n", "a/util.py": "a", "b/util.py": "b"})
    repo.commit({"文档/部署.md": "x", ".env": "x"})
    changes = {
        "billing/models.py": "class Invoice:\n    pass\n",
        "billing/other.py": "handlers = ['send']\n",
        "CHANGELOG.md": "Removed calculate_tax.",
        ".gitignore": ".env",
    }
    repo.git("rm", "--cached", ".env")
    repo.commit(
        changes | dict.fromkeys(["billing/tax.py", "node_modules/x/pad.js", "a/util.py", "文档/部署.md"])
    )
    (repo.folder / "a").rmdir()
    for text, name in {
        "tax.py": "tax.py",
        f"{repo.folder.name}: ./billing/tax.py:3": "billing/tax.py",
        "tax.calculate_tax": "calculate_tax",
        "invoice.total_due()": "total_due",
        "a/util.py": "a/util.py",
        "all of a/": "a/",
        "文档/部署.md里有步骤": "文档/部署.md",
    }.items():
        assert gone(text) == {name: ""}, text
    never_had = "look_up_rate() stripe.total_due() padLeft pad.js /srv/billing/tax.py lib/tax.py --all.py"
    assert gone(f"{never_had}; still there: send() `Invoice` util.py billing/ .env") == {}


def test_a_moved_file_has_its_present_path_until_it_comes_back(repo, gone):
    repo.commit({"billing/tax.py": None, "billing/vat.py": TAX})
    repo.commit({"billing/vat.py": None, "money/vat.py": TAX})
    assert gone(f"{NOTE} And vat.py.") == {"billing/tax.py": "money/vat.py"}
    (repo.folder / "money" / ".no-uams").touch()
    assert gone(NOTE) == {"billing/tax.py": ""}, "an excluded path is not told"
    repo.commit({"money/vat.py": None})
    assert gone(NOTE) == {"calculate_tax": "", "billing/tax.py": ""}
    repo.commit({"billing/tax.py": TAX})
    assert gone(NOTE) == {}


def test_a_symbol_is_gone_with_its_last_use(repo, gone):
    repo.commit({"billing/tax.py": "", "a.py": "calculate_tax(1)", "b.py": "calculate_tax(2)"})
    for name in ("a.py", "b.py"):
        assert gone(NOTE) == {}
        repo.commit({name: ""})
    assert gone(NOTE) == {"calculate_tax": ""}


def test_each_branch_and_worktree_has_its_own_verdicts(tmp_path, repo, gone):
    side = Repository((tmp_path / "side").resolve())
    repo.git("worktree", "add", "--quiet", "-b", "side", side.folder)
    side.commit({"billing/tax.py": None, "draft.py": "def try_this(): pass"})
    side.commit({"draft.py": None})
    text = f"{NOTE} Or try_this()."
    assert list(gone(text, side.folder)) == ["calculate_tax", "billing/tax.py", "try_this"]
    assert gone(text) == gone(text, tmp_path) == {}
    repo.git("switch", "--detach", "side")
    assert len(gone(text)) == 3
    repo.git("pack-refs", "--all")
    repo.git("switch", "main")
    assert gone(text) == {}


def test_git_is_asked_once_for_a_commit_and_only_about_that(memory, repo, gone, refreshes, monkeypatch):
    repo.commit({"billing/tax.py": None})
    assert gone("Nothing here names code") == {} and not refreshes
    assert gone(NOTE) and gone("tax.py") and len(refreshes) == 1
    read, real = [], code_history._read_commits
    monkeypatch.setattr(code_history, "_read_commits", lambda top, ids: read.extend(ids) or real(top, ids))
    repo.commit({"README.md": "Hello"})
    assert gone(NOTE) and read == repo.git("rev-parse", "HEAD").split()


def test_nobody_waits_twice_for_a_slow_check(memory, repo, gone, monkeypatch):
    repo.commit({"billing/tax.py": None})
    assert gone(NOTE)
    started = []
    monkeypatch.setattr(processes, "start_detached", lambda *arguments: started.append(arguments))
    repo.commit({"README.md": "Hello"})
    for _ in range(2):
        assert CodeCheck(memory.context, ProjectName(), 0.01).gone(repo.id, NOTE), "the last verdicts do"
    assert len(started) == 1


def test_a_shallow_clone_knows_only_the_history_that_it_has(tmp_path, repo, gone):
    repo.commit({"billing/tax.py": None})
    clone = Repository((tmp_path / "clone").resolve())
    repo.git("clone", "--quiet", "--depth=1", repo.folder.as_uri(), clone.folder)
    clone.git("remote", "set-url", "origin", repo.folder)
    assert gone(NOTE, clone.folder) == {}
    clone.git("fetch", "--quiet", "--unshallow")
    assert len(gone(NOTE, clone.folder)) == 2


def test_a_missing_git_marks_nothing_and_damage_is_mended(root, repo, gone, refreshes, monkeypatch):
    repo.commit({"billing/tax.py": None})
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert gone(NOTE) == gone(NOTE) == {} and len(refreshes) == 1
    repo.commit({"a": ""})
    assert gone(NOTE)
    for path in (root / "index" / "code").iterdir():
        path.write_text('{"commits": 3}')
    assert len(gone(NOTE)) == 2


@posix_only("the programs are shell scripts")
def test_no_program_of_the_repository_runs(tmp_path, repo, gone):
    blob = repo.git("rev-parse", "HEAD:billing/models.py").strip()
    repo.commit({"billing/models.py": None, ".gitattributes": "* diff=x filter=x"})
    repo.commit({"billing/tax.py": None})
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    program.chmod(0o700)
    for key in ("diff.external", "diff.x.command", "diff.x.textconv", "filter.x.smudge", "core.fsmonitor"):
        repo.git("config", key, program)
    # As a partial clone, it would fetch a missing file by a program of its choice.
    for key, value in {"url": repo.folder, "promisor": "true", "uploadpack": program}.items():
        repo.git("config", f"remote.origin.{key}", value)
    (repo.folder / ".git" / "objects" / blob[:2] / blob[2:]).unlink()
    assert len(gone(NOTE)) == 2
    assert not (tmp_path / "ran").exists()


def test_a_server_marks_nothing(memory, repo, refreshes):
    memory.write("Tax", NOTE, project_id=repo.id)
    repo.commit({"billing/tax.py": None})
    served = limited_to(memory, Grant("ana", "admin"))
    assert served.search("tax", project_id=repo.id)[0].gone_from_code == ()
    assert served.health().naming_gone_code == () and not refreshes


def test_a_root_that_must_not_change_keeps_its_verdicts_elsewhere(tmp_path, root, memory, repo, refreshes):
    memory.write("Tax", NOTE, project_id=repo.id)
    repo.commit({"billing/tax.py": None})
    before = snapshot(root)
    with Memory.open(root, read_only=True) as view:
        view.context.root.index_elsewhere = tmp_path / "cache"
        assert view.search("tax", project_id=repo.id)[0].gone_from_code
    assert snapshot(root) == before


def test_erasing_leaves_no_name_behind(root, memory, repo, refreshes):
    entry_id = memory.write("Tax", NOTE, project_id=repo.id).entry_id
    repo.commit({"billing/tax.py": None})
    assert memory.search("tax", project_id=repo.id)[0].gone_from_code
    memory.delete(entry_id, hard=True)
    assert not [path for path in root.rglob("*") if path.is_file() and b"calculate_tax" in path.read_bytes()]
