"""Triggers: short hashes of an error or a path, by which a hook knows that a memory speaks of it.

A tool's hook works these out without the index, so this module loads nothing heavy.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

Words = tuple[str, ...]

_MOST_WORDS = 10  # of a message; its end is often cut off, or holds details that change
_FEWEST_WORDS = 3  # of a message's start that can stand for all of it
_MOST_LINES = 200
_LONGEST_LINE = 400
_DEEPEST_PATH = 12

_WORD = r"[0-9A-Za-z_][0-9A-Za-z_-]*|[^\W0-9A-Za-z_]+"
_ABSENCES = ("not found", "no such", "denied", "not recognized", "找不到", "不存在")
_REFUSALS = ("cannot", "can't", "could not", "unable", "无法")
_ERROR_SIGNS = (
    *("error", "fail", "fatal", "exception", "panic", "invalid", "unknown", "undefined", "missing"),
    *("refused", "illegal", "错误", "失败", "异常", *_REFUSALS, *_ABSENCES),
)
# Lines that many failures share: the code in a traceback, what runners say at the end, and bare crashes.
_FRAME_STARTS = ("file ", "at ", "raise ", "return ", "throw ", "except ", "if ", "func ", "def ", "hint:")
_RUNNER_STARTS = ("---", "===", "___", "make:", "make[", "ok ", "# ", "$ ", "//", "> ", "note:", "warning:")
_SUMMARIES = (
    *("exit code", "exit status", "exited", "previous error", "above exception", "complete log"),
    *("some refs", "for task", "due to an error", "could not apply", "nil pointer", "index out of range"),
)
_LABELS = {"e", "err", "error", "errors", "fatal", "fail", "failed", "panic", "exception", "npm", "错误"}
_OF_ANY_FAILURE = """
    a an and are as at be been but by can could did do does for from got had has have in is it no not of on
    one or out see such than that the there this to was were while with
    aborted assert assertion assertionerror bash build cannot cd check checked checks code command compilation
    compile completed core denied details directory dumped errno eval execution expected failing failure
    failures false fault file files finished fixable found internal issue issues job killed line lint linting
    ls more none occurred pass passed permission please problem problems process result run running script
    segmentation server sh skipped something source status step suite suites task tasks test tests timed
    timeout total true unexpected unknown want warning warnings went wrong zsh
    失败 测试失败 构建失败 编译失败 执行失败 命令执行失败 检查失败 未知错误 发生错误 个错误 个测试失败
"""
_GENERIC = _LABELS.union(_OF_ANY_FAILURE.split())


def of_errors(output: str, *, has_failed: bool = False) -> list[str]:
    """Return the triggers that the errors in `output` set off, those of the last and fullest first.

    A message also sets off that of its start, since people and notes quote no more than that.
    """
    starts = (
        words[:length]
        for words in reversed(errors_of_failure(output) if has_failed else errors_in(output))
        for length in range(len(words), min(_FEWEST_WORDS, len(words)) - 1, -1)
    )
    return list(dict.fromkeys(map(for_error, starts)))


def of_paths(paths: Iterable[str], top: str = "") -> list[str]:
    """Return the triggers that files below `top` set off: by name, by each run of folders, and by type."""
    names, top = [], top.replace("\\", "/").strip("/")
    for path in paths:
        file = PurePosixPath(path.replace("\\", "/"))
        parts = [part for part in file.parts if part != "/"][-_DEEPEST_PATH:]
        ends = range(len(parts), 0, -1)
        names += ["/".join(parts[start:end]) for end in ends for start in range(end)]
        names += ["/".join([top, *parts[:end]]) for end in ends if top]
        names += [f"*{file.suffix}"] if file.suffix else []
    return list(dict.fromkeys(map(for_path, names)))


def for_error(words: Words) -> str:
    return _hash("e", " ".join(words))


def for_path(name: str) -> str:
    return _hash("p", name.lower())


def errors_of_failure(output: str) -> list[Words]:
    """Return the errors of a command that failed. If it printed just one line, that is the error."""
    is_bare = "\n" not in output.strip() and not any(sign in output.lower() for sign in _ERROR_SIGNS)
    return errors_in(output) or (errors_in(f"error: {output}") if is_bare else [])


def errors_in(output: str, *, is_prose: bool = False) -> list[Words]:
    """Return the words of each error in a command's output, or of each that is quoted in prose."""
    lines = output.splitlines()[-_MOST_LINES:]
    return list(dict.fromkeys(filter(None, (error_words(line, is_prose=is_prose) for line in lines))))


def error_words(line: str, *, is_prose: bool = False) -> Words:
    """Return a line's message without what differs from run to run. Empty if any failure could say it."""
    line = line.strip()[:_LONGEST_LINE]
    spaced = line.replace("：", ": ")
    may_be_labelled = ":" in spaced or line.startswith(("E", "FATAL", "npm"))
    if is_prose and not may_be_labelled:
        return ()
    folded, tokens = line.lower(), spaced.split()
    start = _message_start(tokens) if may_be_labelled else None
    if start is None and (is_prose or not any(map(folded.__contains__, _ERROR_SIGNS))):
        return ()
    is_summary = any(phrase in folded for phrase in _SUMMARIES)
    is_code = line.endswith("{") or (start is None and ("(" in tokens[0][1:] or ":=" in tokens))
    if is_summary or is_code or (not is_prose and folded.startswith(_FRAME_STARTS + _RUNNER_STARTS)):
        return ()
    words = _message(tokens[start:], with_names=False)
    is_absence = any(phrase in folded for phrase in _ABSENCES)
    is_refusal = any(phrase in folded for phrase in _REFUSALS)
    if is_absence or (is_refusal and len(telling(words)) < _FEWEST_WORDS):
        # Here the file is what the message is about, as in "cannot find module './cart'".
        words = _message(tokens[start:], with_names=True)
    weight = sum(1 if word.isascii() else len(word) // 2 for word in telling(words))
    return words if weight + is_absence > 1 else ()


def telling(words: Words) -> list[str]:
    """Return those of a message's words that not any failure could have."""
    return [word for word in words if word not in _GENERIC and len(word) > 1]


def _message_start(tokens: list[str]) -> int | None:
    """Find where a program's message starts: at an exception's name, a label, or a place in a file."""
    labelled = None
    for at, token in enumerate(tokens):
        if not token.endswith(":"):
            continue
        if _is_exception(token):
            return at
        is_label = token.strip("`\"'“:").partition("[")[0].lower() in _LABELS
        is_place = "." in token and token[:-1].rpartition(":")[2].isdecimal() and ":" in token[:-1]
        if labelled is None and (is_label or is_place):
            labelled = at + 1
    has_label = tokens[:1] in (["E"], ["ERROR"], ["FATAL"]) or tokens[:2] in (
        ["npm", "ERR!"],
        ["npm", "error"],
    )
    return 0 if labelled is None and has_label else labelled


def _is_exception(token: str) -> bool:
    module, _, name = token.strip("`\"'“:").rpartition(".")
    is_class = (
        name.isidentifier() and name[0].isupper() and not name.isupper() and name.lower() not in _LABELS
    )
    return is_class and (name.endswith(("Error", "Exception")) or module.replace(".", "_").isidentifier())


def _message(tokens: list[str], *, with_names: bool) -> Words:
    """Return the words of the first sentence. Of a path, only the file's name can be among them."""
    words: list[str] = []
    for token in tokens:
        if _is_exception(token):
            token = token.rpartition(".")[2]
        elif token.startswith("[") and token.endswith("]") and not words:
            continue
        elif "/" in token or "\\" in token:
            is_place = "::" in token or "://" in token or token.rstrip(":,)").rpartition(":")[2].isdecimal()
            token = token.replace("\\", "/").rpartition("/")[2] if with_names and not is_place else ""
        words += _steady_words(token, words[-1] if words else "")
        if token.endswith((".", "。")) and len(telling(tuple(words))) > 1 and len(words) > _FEWEST_WORDS:
            break
    return tuple(words[:_MOST_WORDS])


def _steady_words(token: str, before: str) -> Iterator[str]:
    """Yield a token's words, but no id and no number other than a status or a service's port."""
    for word in re.findall(_WORD, token.lower()):
        name = word.rstrip("0123456789")
        if not name:
            is_port = len(word) == 4 and ("localhost:" in token or "127.0.0.1:" in token)
            if is_port or before in ("http", "status"):
                yield word
        elif word not in _LABELS and not any(map(str.isdigit, name)):
            is_id = name != word and (name[-1] in "_-" or (len(word) > 5 and not name.strip("abcdef")))
            if not is_id:
                yield word


def _hash(kind: str, text: str) -> str:
    data = text.encode(errors="replace")
    return f"{kind}{zlib.crc32(data):08x}{zlib.adler32(data) & 0xFFFF:04x}"
