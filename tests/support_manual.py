"""The pages of the manual, taken apart into examples and prose."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
PAGES = {
    page.relative_to(CHECKOUT).as_posix(): page.read_text("utf-8")
    for pattern in ("README*.md", "docs/*.md", "models/*.md", "eval/*/README.md")
    for page in sorted(CHECKOUT.glob(pattern))
}
_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def blocks(page):
    """Return the language and the text of each fenced example."""
    return _BLOCK.findall(PAGES[page])


def examples(*languages):
    return [(page, text) for page in PAGES for language, text in blocks(page) if language in languages]


def commands(page):
    """Return each shell command of a page, with the output that the page shows for it, if any."""
    found = []
    for language, text in blocks(page):
        text = re.sub(r"\s*\\\n\s*", " ", text)
        if language == "sh":
            found += [(line, None) for line in text.splitlines() if line.strip()]
        elif language == "console":
            found += [tuple(step.split("\n", 1)) for step in re.split(r"(?m)^\$ ", text)[1:]]
    return [(re.sub(r"\s+# .*", "", line).strip(), output) for line, output in found]


def prose(page):
    return _BLOCK.sub("", PAGES[page])


def code_spans():
    return [(page, span) for page in PAGES for span in re.findall(r"`([^`]+)`", prose(page))]


def anchors(page):
    """Return the names that GitHub gives to a page's headings."""
    names = []
    for heading in re.findall(r"(?m)^#+ (.+)", prose(page)):
        name = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        numbered = (f"{name}-{number}" if number else name for number in range(len(names) + 1))
        names.append(next(free for free in numbered if free not in names))
    return names
