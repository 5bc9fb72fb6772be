"""What becomes of each kind of document, and of files that cannot be read."""

import io
import sys
import zipfile
import zlib

import pytest
from support_documents import (
    CHINESE,
    ENGLISH,
    MAKERS,
    as_docx,
    as_html,
    as_markdown,
    as_pdf,
    picture,
    with_body,
)

from uams_hybrid.documents import convert, word
from uams_hybrid.documents.convert import Content, parse
from uams_hybrid.documents.pdf_lines import broken_words, unwrapped
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.text.markdown import SECTION_BYTES, split


def converted(data, named=None):
    content = Content(data, "file", named)
    return convert.convert(content, convert.format_of(content))


def drawn(*lines):
    """Return a PDF with each (x, y, text) drawn in this order."""
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(saved := io.BytesIO())
    for line in lines:
        canvas.drawString(*line)
    canvas.save()
    return saved.getvalue()


@pytest.mark.parametrize("book", [ENGLISH, CHINESE], ids=["en", "zh"])
@pytest.mark.parametrize("kind", ["html", "docx", "pdf"])
@pytest.mark.slow
def test_every_format_gives_the_same_markdown(kind, book):
    expected = as_markdown(book).decode().strip()
    if kind == "pdf":
        second = f"## {book.second_heading}"
        expected = "<!-- page 1 -->\n\n" + expected.replace(second, f"<!-- page 2 -->\n\n{second}")
    assert parse(kind, MAKERS[kind](book)).text.strip() == expected


@pytest.mark.parametrize("charset", ["gb2312", "utf-16", "utf-8-sig"])
def test_a_page_is_read_in_its_charset(charset):
    page = parse("html", as_html(CHINESE, charset))
    assert (page.title, page.remarks, CHINESE.prose in page.text) == (CHINESE.title, (), True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_markdown_as_editors_save_it(encoding):
    text = as_markdown(CHINESE).decode()
    assert converted(text.replace("\n", "\r\n").encode(encoding), "markdown").text == text.strip()


def test_the_front_matter_of_a_source_is_not_lost():
    read = converted(b"---\ntitle: Ports\ntags: ops, net\nowner: platform\n---\nUse 8443.", "markdown")
    assert (read.title, read.tags) == ("Ports", ("net", "ops"))
    assert "owner: platform" in read.text
    assert converted(b"---\ntitle: Ports\n---\nUse 8443.", "markdown").text == "Use 8443."


def test_merged_cells_captions_powers_and_closed_panels_keep_their_meaning():
    page = b"""<table><caption>Prices</caption><tr><th>Region<th>Plan<th>Price
    <tr><td rowspan=2>EU<td>Basic<td rowspan=2>10<tr><td>Pro<tr><td colspan=2>US<td>10<sup>6</sup></table>
    <details><summary>Cancel?</summary>Mail us.</details>
    <h2><button aria-controls=p>Shipping</button></h2><div id=p hidden>Two days</div><p hidden>Menu"""
    assert parse("html", page).text.strip().split("\n\n") == [
        "Prices",
        "| Region | Plan | Price |\n| --- | --- | --- |\n"
        "| EU | Basic | 10 |\n| EU | Pro | 10 |\n| US | | 10^6 |",
        "Cancel?",
        "Mail us.",
        "## Shipping",
        "Two days",
    ]


def test_html_as_sites_write_it():
    page = b"""<table><tr><td><h2>Flags <a href="#flags">#</a></h2>
    <p># not a heading<p>Set max_open_files. <img src="data:image/png;base64,AAAA" alt="A chart">
    <table><tr><td>a|b<td>two<br>lines<tr><td colspan=2>wide</table>
    <pre><code class="language-md">```<br><span>x</span></code></pre></table>"""
    assert parse("html", page).text.strip().split("\n\n") == [
        "## Flags",
        "\\# not a heading",
        "Set max_open_files. A chart",
        "| a\\|b | two lines |\n| --- | --- |\n| wide | |",
        "````md\n```\nx\n````",
    ]


def test_columns_are_read_one_after_the_other():
    left = [(72, 700, "The left column goes on for"), (72, 686, "two whole lines, and no more.")]
    right = [(320, 700, "The right column also has"), (320, 686, "its own two lines of words.")]
    assert parse("pdf", drawn(*left, *right)).text.split("\n\n")[1:] == [
        "The left column goes on for two whole lines, and no more.",
        "The right column also has its own two lines of words.",
    ]


def test_text_drawn_twice_is_read_once():
    assert parse("pdf", drawn((72, 700, "Fill all"), (72.3, 700, "Fill all"))).text.endswith("\nFill all")


def test_text_in_a_pdf_cannot_pass_for_structure():
    text = parse("pdf", drawn((72, 700, "<!-- page 9 -->"), (72, 600, "```"), (72, 500, "# one"))).text
    assert [(part.page, part.headings) for part in split(text)] == [(1, ())]


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        ("only a deployment: de-|ployment, roll-|back, read-|only", "deployment, rollback, read-only"),
        ("with no word broken: roll-|back, read-|only", "roll-back, read-only"),
    ],
)
def test_a_hyphen_at_a_lines_end(lines, text):
    assert unwrapped(lines.split("|"), broken_words(lines.split("|"))).endswith(f": {text}")


def test_a_line_that_is_drawn_out_of_order():
    data = drawn((72, 700, "Left"), (130, 700, "right"), (100, 700, "mid"))
    assert parse("pdf", data).text.endswith("\nLeft mid right")


def test_a_scanned_page_among_others_is_named():
    read = parse("pdf", as_pdf(ENGLISH, scanned_page=True))
    assert (read.pages, read.remarks) == (3, ("these pages are scanned and cannot be searched: 3",))


def test_a_pdf_that_opens_without_a_password_is_read():
    from reportlab.lib.pdfencrypt import StandardEncryption

    assert ENGLISH.prose in parse("pdf", as_pdf(ENGLISH, encrypt=StandardEncryption("", "owner"))).text


@pytest.mark.slow
def test_files_that_cannot_be_parsed_say_why(monkeypatch):
    monkeypatch.setattr(word, "UNPACKED_BYTES", 2 * 2**20)
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    with zipfile.ZipFile(sheet := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    for kind, data, reason in [
        ("pdf", picture("PDF"), "it is scanned"),
        ("pdf", as_pdf(CHINESE, encrypt="open sesame"), "it is encrypted"),
        ("pdf", as_pdf(ENGLISH)[:900], "damaged"),
        ("pdf", b"no PDF at all", "no PDF file"),
        ("pdf", drawn((0, 0, " ")), "no text"),
        ("docx", as_docx(ENGLISH)[:5000], "damaged"),
        ("docx", with_body("<w:document"), "damaged"),
        ("docx", with_body(f'<!DOCTYPE d [<!ENTITY e0 "ha">{entities}]><d>&e10;</d>'), "damaged"),
        ("docx", with_body(b" " * (word.UNPACKED_BYTES + 1)), "unpacks to over 2 MB"),
        ("docx", sheet.getvalue(), "another Office format"),
    ]:
        with pytest.raises(InvalidInputError, match=reason):
            parse(kind, data)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b" \n\n", "no text"),
        (b"\xd0\xcf\x11\xe0" + bytes(500), "encrypted, or in an old Office format"),
        (picture(), "not Markdown, text, HTML, PDF or DOCX"),
        (b"<html><script>render()</script></html>", "scripts"),
    ],
    ids=range(5),
)
@pytest.mark.slow
def test_what_is_no_document_is_refused(data, reason):
    with pytest.raises(InvalidInputError, match=reason):
        converted(data)


def test_too_much_text_is_refused(monkeypatch):
    with pytest.raises(InvalidInputError, match="over 5 MB"):
        converted(b"a" * (convert.TEXT_BYTES + 1))
    monkeypatch.setattr(convert, "MOST_SECTIONS", 100)
    with pytest.raises(InvalidInputError, match="over 100 sections"):
        converted(b"# a\n" * 200)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit on memory")
@pytest.mark.slow
def test_a_pdf_bomb_takes_only_its_parser(monkeypatch):
    monkeypatch.setattr(convert, "PARSER_BYTES", 250 * 2**20)
    packer = zlib.compressobj(1)
    first, again = (packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    stream = zlib.compress(first + again * 300)
    bomb = (
        b"%PDF-1.4\n1 0 obj\n<</Type/Catalog/Pages 2 0 R>>\nendobj\n"
        b"2 0 obj\n<</Type/Pages/Kids[3 0 R]/Count 1>>\nendobj\n"
        b"3 0 obj\n<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R>>\nendobj\n"
        + b"4 0 obj\n<</Filter[/FlateDecode/FlateDecode]/Length %d>>\nstream\n" % len(stream)
        + stream
        + b"\nendstream\nendobj\ntrailer\n<</Root 1 0 R>>\n"
    )
    assert ENGLISH.prose in converted(as_pdf(ENGLISH)).text
    with pytest.raises(InvalidInputError, match="too large or too deeply"):
        converted(bomb)


def test_a_parser_that_takes_too_long_is_stopped(monkeypatch):
    monkeypatch.setattr(convert, "PARSER_SECONDS", 0.001)
    with pytest.raises(InvalidInputError, match="took over"):
        converted(as_html(ENGLISH))


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.delitem(sys.modules, "uams_hybrid.documents.pdf", raising=False)
    monkeypatch.setitem(sys.modules, "pdfplumber", None)
    with pytest.raises(InvalidInputError, match=r"pip install .*\[documents\]"):
        parse("pdf", b"%PDF-")


@pytest.mark.slow
def test_code_and_tables_are_never_cut():
    code = "~~~sh\n" + "# a comment\n\necho one two three\n" * 200 + "~~~"
    table = "| a | b |\n|---|---|\n" + "\n".join(f"| 行 {n} | 值 |" for n in range(400))
    item = "- step\n\n  ```\n" + "  run\n\n" * 400 + "  ```"
    prose = "\n\n".join(f"Paragraph {n} says a little. " * 5 for n in range(60))
    body = f"Title\n=====\n\n{prose}\n\n{code}\n\n{table}\n\n{item}\n- next\n\n{prose}"
    parts = split(body)
    assert {part.headings for part in parts} == {("Title",)}
    assert all(any(block in part.text for part in parts) for block in (code, table, item))
    assert all(
        len(part.text) <= SECTION_BYTES for part in parts if "```" not in part.text and part.text[0] == "P"
    )
    assert "".join(part.text for part in parts).replace("\n", "") == body[12:].replace("\n", "")
    assert all("\n".join(body.split("\n")[part.line :]).startswith(part.text) for part in parts)


def test_text_without_blank_lines_is_split_too():
    parts = split("\n".join([CHINESE.prose] * 50))
    assert max(len(part.text.encode()) for part in parts) <= SECTION_BYTES
    assert sum(part.text.count(CHINESE.prose) for part in parts) == 50


def test_headings_carry_over_pages_and_none_is_lost():
    body = "intro\n# A\n## **B** `c`\none\n\n<!-- page 2 -->\ntwo\n\n## Empty\n# D\n"
    assert [(part.headings, part.page, part.text) for part in split(body)] == [
        ((), None, "intro"),
        (("A", "B c"), None, "one"),
        (("A", "B c"), 2, "two"),
        (("A", "Empty"), 2, "## Empty"),
        (("D",), 2, "# D"),
    ]
