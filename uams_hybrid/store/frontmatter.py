"""Front matter: one line of JSON as the kit writes it, or YAML as we and people do.

Values are text, lists of text, or None, so `1.10`, `01234` and `NO` stay as they were typed.
"""

import json
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from uams_hybrid.text.decoding import clean_text

Value = str | list[str] | None
Fields = dict[str, Value]

_MAX_LENGTH = 4_000_000  # the kit repeats the whole body here
_MAX_DEPTH = 32
# The patterns are compiled when first used, since most hooks load this module and never call it.
_OPENING = r"\s*---[ \t]*\r?\n"
_CLOSING = r"(?m)^---[ \t]*(?:\r?\n|\Z)"
_KEY_LINE = r"(?m)^([A-Za-z][\w-]{0,40}):[ \t]+(\S.*)$"
# As pasted from a web page, or typed with a Chinese keyboard.
_ODD_COLON = r"(?m)^([A-Za-z][\w-]{0,40})(?::[\xa0\u3000]+|：[ \xa0\u3000]*)"
# Our own keys, and those of the editors and agents whose files people bring.
_USUAL_KEY = (
    "entryid|kind|title|createdat|created|date|updatedat|updated|modified|memorytype|type|subject|source"
    "|tags?|alias(es)?|confidence|validuntil|supersedes|compatiblewith|pinned|inject|userid|aiidentity|author"
    "|date(created|modified)|created(date|time|on)|creationdate|permalink|supersededby|创建时间|日期"
    "|session|externalid|status|layer|name|description|globs|alwaysapply|applyto|paths|cssclasses"
)
# Three words, or five Chinese characters.
_SENTENCE = r"(?<!\S)[^\w\s]*+\w\S*+ ++\S++ ++\S*?\w|[\u3400-\u9fff]{5}"
_PLAIN = r"[^\W\d_][\w ./()+，。、-]*(?<! )"  # text that YAML reads as it is, without quotes
_YAML_WORDS = frozenset({"null", "true", "false", "yes", "no", "on", "off", "y", "n"})
_YAML_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
# YAML takes these for line ends, or forbids them, where JSON leaves them as they are.
_YAML_UNSAFE = "[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]"


class FrontMatter(NamedTuple):
    fields: Fields  # by `field_key`
    body_start: int
    is_json: bool = False
    problem: str | None = None


def parse(text: str) -> FrontMatter:
    """Read the front matter of `text`. A fault never raises: it is described in `problem`."""
    opening, closing = _delimiters(text)
    if opening is None:
        return FrontMatter({}, 0)
    if closing is None:
        return FrontMatter({}, 0, problem="its front matter has no closing ---; all was read as text")
    block, body = text[opening.end() : closing.start()], text[closing.end() :]
    if len(block) > _MAX_LENGTH:
        return FrontMatter({}, closing.end(), problem="its front matter is too long to read")
    if (fields := json_fields(block)) is not None:
        return FrontMatter(fields, closing.end(), is_json=True)
    block = block if block.isascii() else re.sub(_ODD_COLON, r"\1: ", block)
    problem = None
    try:
        fields = _yaml_fields(block)
    except ValueError as error:
        # The lines that are whole still give the entry's id and what it supersedes.
        fields = _salvaged_fields(block) or None
        problem = f"its front matter is not valid YAML ({error}); it was read line by line"
    if fields is None or _is_prose(fields, block, body):
        return FrontMatter({}, 0, problem=problem)
    return FrontMatter(fields, closing.end(), problem=problem)


def json_fields(text: str) -> Fields | None:
    """Return the fields of a JSON object, or None if `text` is not one."""
    if not text.lstrip().startswith("{"):
        return None
    try:
        loaded = json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return None
    fields: Fields = {}
    for key, value in loaded.items():
        if isinstance(value, list):
            fields[field_key(key)] = [clean_text(item) for item in value if isinstance(item, str)]
        elif isinstance(value, bool):
            fields[field_key(key)] = str(value).lower()
        else:
            fields[field_key(key)] = clean_text(value) if isinstance(value, str) else None
    return fields


def field_key(name: str) -> str:
    """Return the form in which keys are compared, so that `valid_until` is `validUntil`."""
    return name.replace("_", "").replace("-", "").replace(" ", "").lower()


def text_field(fields: Fields, *keys: str) -> str | None:
    """Return the first of `keys` that holds any text."""
    for key in keys:
        value = fields.get(key)
        text = ", ".join(value) if isinstance(value, list) else value
        if text and text.strip():
            return text.strip()
    return None


def list_field(fields: Fields, *keys: str) -> tuple[str, ...]:
    """Return the sorted items of the first of `keys` that has any, be it a list or text with commas."""
    value = next((fields[key] for key in keys if fields.get(key)), None) or []
    items = re.split(r"[,，、;]", value) if isinstance(value, str) else value
    return tuple(sorted({item.strip() for item in items} - {""}))


def tags_field(fields: Fields) -> tuple[str, ...]:
    if isinstance(value := fields.get("tags") or fields.get("tag"), str):
        return tuple(sorted(set(split_tags(value))))
    if any(item.startswith(('["', "['")) for item in value or ()):
        # basic-memory has split a list that it got as JSON at the commas, or not at all.
        return tuple(sorted({tag for item in value or () for tag in split_tags(item)}))
    return list_field(fields, "tags", "tag")


def split_tags(text: str) -> list[str]:
    """Read tags that were typed as one text: `a, b`, `a; b`, `[a, b]` or `#a #b`."""
    items = re.split(r"[,，、;；]|\s(?=#)", text.strip().removeprefix("[").removesuffix("]"))
    return [tag for item in items if (tag := item.strip().strip("\"'").lstrip("#").strip())]


def render_yaml(fields: Mapping[str, object]) -> str:
    lines = "".join(f"{key}: {_yaml_value(value)}\n" for key, value in fields.items())
    return f"---\n{lines}---\n"


def render_json(fields: Mapping[str, object]) -> str:
    # Escaped for readers that split lines at U+2028 or U+0085.
    return f"---\n{_escaped(json.dumps(fields, ensure_ascii=False, sort_keys=True))}\n---\n"


def quoted(value: object) -> str:
    """Return `value` as JSON that is YAML too, and stays on one line for every reader."""
    return _escaped(json.dumps(value, ensure_ascii=False))


def update(text: str, changes: Mapping[str, object]) -> str:
    """Return `text` with the fields in `changes` set (None removes one) and all else as it was."""
    matter = parse(text)
    opening, closing = _delimiters(text)
    newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
    if opening is None or closing is None or not matter.body_start:
        fields = {key: value for key, value in changes.items() if value is not None}
        return render_yaml(fields).replace("\n", newline) + text
    block = text[opening.end() : closing.start()]
    if matter.is_json:
        kept = {
            key: value
            for key, value in (json.loads(block) | dict(changes)).items()
            if changes.get(key, key) is not None or key == "validUntil"  # the kit expects that key
        }
        block = render_json(kept)[4:-4].replace("\n", newline)
    else:
        for key, value in changes.items():
            block = _set_yaml_field(block, key, value, newline)
    return text[: opening.end()] + block + text[closing.start() :]


def differs_only_in(keys: Iterable[str], before: str, after: str) -> bool:
    """Tell whether an update changed nothing but `keys`, and put no second block above the first."""
    old, new = parse(before), parse(after)
    if (old.problem and not old.body_start) or (new.problem and not old.problem) or before.startswith("+++"):
        return False
    changed = set(map(field_key, keys))
    old_rest, new_rest = ({k: v for k, v in side.fields.items() if k not in changed} for side in (old, new))
    return old_rest == new_rest and before[old.body_start :] == after[new.body_start :]


def _delimiters(text: str) -> tuple[re.Match[str] | None, re.Match[str] | None]:
    opening = re.match(_OPENING, text)
    return opening, opening and re.compile(_CLOSING).search(text, opening.end())


def _is_prose(fields: Fields, block: str, body: str) -> bool:
    """Tell text between two rules, such as "Note: ask Ann first", from front matter with unusual keys."""
    if any(re.fullmatch(_USUAL_KEY, key) for key in fields) or not block.strip():
        return False
    values = (text for value in fields.values() for text in (value if isinstance(value, list) else [value]))
    return not (fields and body.strip()) or any(re.search(_SENTENCE, text[:200]) for text in values if text)


def _yaml_fields(block: str) -> Fields | None:
    """Read the top-level keys from the parser's events: aliases are not expanded and no object is built."""
    import yaml

    fields: Fields = {}
    key: str | None = None
    depth = 0
    try:
        for event in yaml.parse(block, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
                is_list = isinstance(event, yaml.SequenceStartEvent)
                if depth == 1 and is_list:
                    return None
                if depth > _MAX_DEPTH:
                    raise ValueError("it is nested too deeply")
                if depth == 2 and key is not None:
                    fields[key] = [] if is_list else None
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
                key = None if depth == 1 else key
            elif isinstance(event, yaml.NodeEvent):
                value = _scalar(event)
                if depth == 0:
                    return None if value else fields
                if key is None:
                    key = field_key(value or "") if depth == 1 else None
                elif depth == 1:
                    fields[key], key = value, None
                elif depth == 2 and value and isinstance(items := fields[key], list):
                    items.append(value)
    except yaml.YAMLError as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        raise ValueError(f"line {mark.line + 2}" if mark else "it holds a control character") from error
    return fields


def _scalar(event: object) -> str | None:
    value: str | None = getattr(event, "value", None)
    if value is None or (value in _YAML_NULLS and not getattr(event, "style", None)):
        return None
    return clean_text(value)


def _salvaged_fields(block: str) -> Fields:
    fields: Fields = {}
    # An indented line or a list item belongs to the key above it.
    for piece in re.split(r"\n(?=[^\s-])", block)[:200]:
        try:
            fields.update(_yaml_fields(piece) or {})
        except ValueError:
            if line := re.match(_KEY_LINE, piece):
                fields[field_key(line[1])] = line[2].strip()
    return fields


def _yaml_value(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(_yaml_value(item) for item in value)}]"
    if isinstance(value, str) and re.fullmatch(_PLAIN, value) and value.lower() not in _YAML_WORDS:
        return value
    return quoted(value)


def _escaped(json_text: str) -> str:
    whole = json_text.encode(errors="backslashreplace").decode()  # JSON may hold half of a surrogate pair
    return re.sub(_YAML_UNSAFE, lambda match: f"\\u{ord(match[0]):04x}", whole)


def _set_yaml_field(block: str, key: str, value: object, newline: str) -> str:
    """Replace all lines of a field, keeping the key's spelling and a comment beside it; or append it."""
    spellings = "[ _-]?".join(field_key(key))
    old_value = r"""(?:[ \t]*+"(?:[^"\\\r\n]|\\.)*"|[ \t]*+'(?:[^'\r\n]|'')*'|[^\r\n]*?)"""
    further_lines = r"(?:(?:[ \t]+[^\s#]|- ).*\n)*"
    field = re.search(
        rf"""^(?P<key>["']?{spellings}["']?[ \t]*:)(?=[^\r\n]*+\r?\n)"""
        + rf"{old_value}(?P<comment>[ \t]#[^\r\n]*)?\r?\n{further_lines}",
        block,
        re.MULTILINE | re.IGNORECASE,
    )
    if field is None:
        return block if value is None else f"{block}{key}: {_yaml_value(value)}{newline}"
    line = "" if value is None else f"{field['key']} {_yaml_value(value)}{field['comment'] or ''}{newline}"
    return block[: field.start()] + line + block[field.end() :]
