"""Look for regular expressions in the package whose time grows faster than their input.

    python eval/patterns.py [PART_OF_A_PATH...]

Each pattern's own syntax tree gives the texts that are worst for it: what leads up to one of its repeats,
then that repeat's content many times over, then something that makes the match fail.
"""

import ast
import importlib
import math
import re
import signal
import sys
import time
from pathlib import Path
from re import _parser
from typing import NamedTuple

import uams_hybrid
from uams_hybrid.text.credentials import formats, logins

PACKAGE = Path(uams_hybrid.__file__).parent
SHORT, SUSPECT_SECONDS = 2000, 0.001
# Linear time is some hundredths of a second at this length, and quadratic time ten seconds or more.
LONG, CPU_SECONDS = 100_000, 0.5
ENDINGS = ("\x00", "\n\x00")
# Tried against each set of characters, beside those that the pattern itself names.
ALPHABET = "a A1\n.中-_/\t"
SEARCHING = ("search", "finditer", "findall", "sub", "subn", "split")
METHODS = (*SEARCHING, "match", "fullmatch")
# These modules apply their patterns to one sentence, which they cut at 400 characters or pass over.
ON_SHORT_TEXT = ("sessions/statements.py", "conflicts/quantities.py")
CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


class Use(NamedTuple):
    place: str
    pattern: re.Pattern
    method: str


def uses(file):
    """Yield the patterns of one module, each with the method by which it is applied."""
    module = importlib.import_module(".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts))
    tree = ast.parse(file.read_text("utf-8"))
    name = file.relative_to(PACKAGE).as_posix()
    applied = set()
    for node in ast.walk(tree):
        is_applied = isinstance(node, ast.Attribute) and node.attr in METHODS
        if is_applied and isinstance(pattern := _value(node.value, module), re.Pattern):
            applied.add(pattern)
            yield Use(f"{name}:{node.lineno}", pattern, node.attr)
    for node in ast.walk(tree):
        called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
        if called in [f"re.{method}" for method in (*METHODS, "compile")]:
            flags = [part for part in ast.walk(node) if re.fullmatch(r"re\.[A-Z]+", ast.unparse(part))]
            text = _value(node.args[0], module)
            if not isinstance(text, str | bytes):
                yield Use(f"{name}:{node.lineno}", None, called)
            elif (pattern := re.compile(text, sum({_value(f, module) for f in flags}))) not in applied:
                yield Use(f"{name}:{node.lineno}", pattern, called[3:].replace("compile", "search"))


def secret_formats():
    """Yield the patterns that the search for credentials takes from its tables."""
    tokens = [formats._TOKEN_START + pattern for *_, pattern in formats._FORMATS]
    tables = [logins._BESIDE_LABELS, *(table for _, table in logins._LOGINS)]
    places = [pattern for table in tables for _, pattern in table.values()]
    for pattern in (*tokens, *places):
        yield Use("credentials/", re.compile(pattern, re.ASCII), "finditer")


def _value(node, module):
    """Return what an expression of constants and the module's own names comes to."""
    calls = (ast.unparse(part.func) for part in ast.walk(node) if isinstance(part, ast.Call))
    if not all(call.startswith("re.") or call.endswith(".join") for call in calls):
        return None
    try:
        return eval(ast.unparse(node), vars(module))
    except (NameError, TypeError, AttributeError):
        return None


def _members(kind, argument, alphabet):
    """Return the characters of `alphabet` that one node accepts."""
    match str(kind):
        case "LITERAL":
            return [chr(argument)]
        case "NOT_LITERAL":
            return [c for c in alphabet if c != chr(argument)]
        case "ANY":
            return [c for c in alphabet if c != "\n"]
        case "RANGE":
            return [chr(argument[0]), *(c for c in alphabet if argument[0] <= ord(c) <= argument[1])]
        case "CATEGORY":
            _, *negated, name = str(argument).split("_")
            return [c for c in alphabet if bool(re.match(CATEGORIES[name], c)) != bool(negated)]
        case "IN":
            inside = [c for item in argument for c in _members(*item, alphabet)]
            return [c for c in alphabet if c not in inside] if str(argument[0][0]) == "NEGATE" else inside
    return []


def _walk(nodes, before, alphabet, found):
    """Return a text that `nodes` match, and add to `found` each repeat's lead-in and contents."""
    text = ""
    for kind, argument in nodes:
        name = str(kind)
        if name.endswith("_REPEAT"):
            least, most, inner = argument
            once = _walk(inner, before + text, alphabet, found)
            if most > 1000:
                found.update((before + text, unit) for unit in _contents(inner, alphabet) | {once} if unit)
            text += once * least
        elif name == "BRANCH":
            branches = [_walk(branch, before + text, alphabet, found) for branch in argument[1]]
            text += branches[0]
        elif name in ("SUBPATTERN", "ATOMIC_GROUP"):
            text += _walk(argument[-1] if name == "SUBPATTERN" else argument, before + text, alphabet, found)
        elif name.startswith("ASSERT"):
            _walk(argument[1], before + text, alphabet, found)
        else:
            text += "".join(_members(kind, argument, alphabet)[:1])
    return text


def _contents(nodes, alphabet):
    if len(nodes) == 1 and str(nodes[0][0]) == "BRANCH":
        return {unit for branch in nodes[0][1][1] for unit in _contents(branch, alphabet)}
    if len(nodes) == 1 and (members := _members(*nodes[0], alphabet)):
        return set(list(dict.fromkeys(members))[:14])
    return {_walk(nodes, "", alphabet, set())}


def hard_texts(pattern):
    """Yield (start, what is repeated, ending)."""
    source = pattern.pattern if isinstance(pattern.pattern, str) else pattern.pattern.decode("latin-1")
    found = set()
    alphabet = ALPHABET + "".join(sorted(set(source) & set("\"'`<>[]()*#:=,|{}")))
    _walk(_parser.parse(source, pattern.flags), "", alphabet, found)
    for before, unit in sorted(found):
        for ending in ENDINGS:
            yield before, unit, ending
    repeated = {before + unit for before, unit in found if before}
    repeated |= {before + gap for before, _ in found if before for gap in (" ", "\n")}
    for unit in sorted(repeated):
        yield "", unit, ENDINGS[0]


def seconds(use, start, unit, ending, size):
    """Return how long a text takes by the clock, or infinity if it uses up its CPU time."""
    text = start + unit * (size // len(unit)) + ending
    text = text.encode() if isinstance(use.pattern.pattern, bytes) else text
    apply = use.pattern.findall if use.method in SEARCHING else getattr(use.pattern, use.method)
    began = time.perf_counter()
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
        apply(text)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except TimeoutError:
        return math.inf
    return time.perf_counter() - began


def slow_text(use):
    """Return a text on which the pattern uses up its CPU time. The clock only picks the ones to try."""
    for text in hard_texts(use.pattern):
        is_suspect = all(seconds(use, *text, SHORT) > SUSPECT_SECONDS for _ in range(2))
        if is_suspect and seconds(use, *text, LONG) == math.inf:
            return text
    return None


def _give_up(*_):
    raise TimeoutError


def main(parts):
    signal.signal(signal.SIGVTALRM, _give_up)
    files = [file for file in sorted(PACKAGE.rglob("*.py")) if re.search(r"\bre\.", file.read_text("utf-8"))]
    chosen = [file for file in files if not parts or any(part in file.as_posix() for part in parts)]
    found = [use for file in chosen if not file.as_posix().endswith(ON_SHORT_TEXT) for use in uses(file)]
    found += secret_formats()
    known = {(use.pattern, use.method in SEARCHING or use.method): use for use in found if use.pattern}
    slow = 0
    for use in known.values():
        if text := slow_text(use):
            slow += 1
            print(f"{use.place} {use.method} {use.pattern.pattern[:150]!r} is slow on {text}", flush=True)
    print("built at run time:", *(use.place for use in found if not use.pattern))
    print(f"{len(known)} patterns, {slow} slow")
    return bool(slow)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
