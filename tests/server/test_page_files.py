"""What can be checked of the web page without a browser."""

import ast
import re
from pathlib import Path

import uams_hybrid
from uams_hybrid import errors
from uams_hybrid.changes.plan import EFFECTS
from uams_hybrid.operations import OPERATIONS
from uams_hybrid.sessions import reasons

PAGE = Path(uams_hybrid.__file__).with_name("server") / "page"
SCRIPTS = "\n".join(file.read_text("utf-8") for file in PAGE.glob("*.js"))


def words(language):
    table = (PAGE / f"words-{language}.js").read_text("utf-8").partition("export default")[2]
    return ast.literal_eval(table.strip().removesuffix(";"))


def test_both_languages_have_every_word_with_the_same_blanks():
    def blanks(language):
        return {key: set(re.findall(r"\{\w+\}", str(text))) for key, text in words(language).items()}

    assert blanks("en") == blanks("zh")
    used = set(re.findall(r'\bt\("([\w.]+)"', SCRIPTS))
    assert len(used) > 50
    assert used - words("en").keys() == set()


def test_the_audit_log_has_a_word_for_each_reason_of_a_refusal():
    codes = {kind.code for kind in vars(errors).values() if isinstance(kind, type)}
    never_logged = {"error", "unauthorized"}
    assert {f"reason.{code}" for code in codes - never_logged} <= words("en").keys()


def test_the_page_has_words_for_what_the_library_says_in_codes():
    source = "".join(file.read_text("utf-8") for file in PAGE.parents[1].glob("[cs]*/*.py"))
    cases = {f"refusal.{case}" for case in re.findall(r'\bcase="([\w-]+)"', source)}
    why = {
        f"told.why.{code}" for name, code in vars(reasons).items() if name.isupper() and isinstance(code, str)
    }
    assert len(cases) > 10
    assert {*cases, *why, *(f"effect.{kind}" for kind in EFFECTS)} <= words("en").keys()


def test_the_page_calls_only_what_the_server_offers():
    assert {"search", "tasks.list"} <= set(re.findall(r'\bcall\("([\w.]+)"', SCRIPTS)) <= OPERATIONS.keys()


def test_no_text_is_ever_parsed_as_markup_or_code():
    sinks = (
        r"innerHTML|outerHTML|insertAdjacentHTML|document\.write|DOMParser|srcdoc|setHTML|\beval\(|Function\("
    )
    assert re.findall(sinks, SCRIPTS) == []


def test_nothing_comes_from_elsewhere():
    addresses = {
        found for file in PAGE.iterdir() for found in re.findall(r"\w+://[^\s\"]+", file.read_text("utf-8"))
    }
    assert addresses == {"http://www.w3.org/2000/svg"}  # a namespace, which is not fetched
