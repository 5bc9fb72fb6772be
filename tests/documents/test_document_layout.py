"""What a document shows by its layout: order, powers, forms, formulas and numbers."""

import io
import zipfile

import pytest
from reportlab import platypus
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import cidfonts, pdfmetrics
from reportlab.pdfgen.canvas import Canvas
from support_documents import CHINESE, ENGLISH, as_docx, picture

from uams_hybrid.documents.convert import parse
from uams_hybrid.documents.pdf_lines import text_of

TABLE = "| Zone | Goods | Temperature |\n| --- | --- | --- |\n| A | Dry food | 18 C |\n| B | Vaccines | 4 C |"
WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
SPACES = (
    f'xmlns:w="{WORD}" xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math" '
    'xmlns:w14="http://schemas.microsoft.com/office/word/2010/wordml"'
)


@pytest.fixture
def canvas():
    return Canvas(io.BytesIO(), pagesize=(700, 800))


def blocks(canvas):
    return parse("pdf", canvas.getpdfdata()).text.split("\n\n")[1:]


def place(canvas, flowable, y):
    flowable.wrapOn(canvas, 500, 300)
    flowable.drawOn(canvas, 72, y)


def test_raised_and_lowered_numbers_stay_apart(canvas):
    text = "Sold 4,500<super>2</super> of 10<super>6</super>, 10<super>-3</super> H<sub>2</sub>O, "
    text += "2<super>n</super> 101<sub>2</sub> on the 3<super>rd</super>. <super>12</super>40 came back."
    place(canvas, platypus.Paragraph(text, ParagraphStyle("", fontSize=11)), 600)
    expected = "Sold 4,500^2 of 10^6, 10^-3 H2O, 2^n 101_2 on the 3rd. 12 40 came back."
    assert blocks(canvas) == [expected]
    assert (
        parse("html", text.replace("super", "sup").replace("<sup>12</sup>", "12 ").encode()).text == expected
    )


@pytest.mark.parametrize(("page", "drawing"), [(90, 0), (0, 90), (90, 90), (180, 0), (0, 270)])
@pytest.mark.parametrize("rules", [[("GRID", (0, 0), (-1, -1), 0.5, "black")], []], ids=["ruled", "plain"])
def test_a_table_is_read_however_its_page_is_turned(canvas, page, drawing, rules):
    canvas.setPageRotation(page)
    canvas.drawString(72, 660, "Sheet nine")
    canvas.translate(350, 350)
    canvas.rotate(drawing)
    canvas.translate(-350, -350)
    canvas.drawString(72, 500, "Limits by zone:")
    place(canvas, platypus.Table(ENGLISH.rows, colWidths=100, style=rules), 400)
    assert [block for block in blocks(canvas) if block != "Sheet nine"] == ["Limits by zone:", TABLE]


def parts_list(first, last):
    return [[f"P-{n}", f"Shelf {n}", str(7 * n)] for n in range(first, last)]


def tables_of(*flowables, margin=72):
    """Lay these out on pages of 400 points, and return the rows of each table that is read."""
    platypus.SimpleDocTemplate(
        saved := io.BytesIO(), pagesize=(500, 400), topMargin=margin, bottomMargin=margin
    ).build(list(flowables))
    found = [block for block in parse("pdf", saved.getvalue()).text.split("\n\n") if block[0] != "<"]
    return [[row[2:-2].split(" | ") for row in block.split("\n") if "---" not in row] for block in found]


@pytest.mark.parametrize("rules", [[("GRID", (0, 0), (-1, -1), 0.5, "black")], []], ids=["ruled", "plain"])
@pytest.mark.parametrize(
    ("above", "count", "repeats", "margin"),
    [(0, 13, 0, 72), (0, 30, 0, 72), (0, 30, 1, 72), (215, 3, 0, 72), (0, 70, 0, 5)],
    ids=["last row alone", "three pages", "head repeated", "head alone", "narrow margins"],
)
def test_a_table_keeps_its_rows_and_its_head_on_every_page(rules, above, count, repeats, margin):
    head, rows = ["Part", "Place", "Stock"], parts_list(0, count)
    table = platypus.Table([head, *rows], colWidths=100, style=rules, repeatRows=repeats)
    tables = tables_of(platypus.Spacer(1, above), table, margin=margin)
    assert [part[0] for part in tables] == [head] * len(tables)
    assert [row for part in tables for row in part[1:]] == rows


@pytest.mark.parametrize(("count", "font"), [(3, "Helvetica"), (13, "Helvetica-Bold")])
def test_a_new_table_on_the_next_page_keeps_its_own_head(count, font):
    both = [parts_list(0, count), parts_list(50, 53)]
    first, second = (
        platypus.Table(it, colWidths=100, style=[("FONT", (0, 0), (-1, 0), font)]) for it in both
    )
    assert tables_of(first, platypus.PageBreak(), second) == both


def test_what_is_crossed_out_stays_so(canvas):
    text = "Notice is <strike>30 whole</strike>45 days, <u>not less</u>."
    place(canvas, platypus.Paragraph(text, ParagraphStyle("", fontSize=11)), 600)
    canvas.drawString(72, 500, "A grid runs through this.")
    canvas.line(20, 503, 600, 503)
    assert blocks(canvas) == ["Notice is ~~30 whole~~45 days, not less.", "A grid runs through this."]


def test_a_plain_table_may_have_close_columns_and_cells_of_two_lines(canvas):
    for y, row in (
        (700, ("Zone", "Limit", "Goods")),
        (682, ("A", "1,800", "Dry food and")),
        (650, ("B", "", "Ice")),
    ):
        canvas.drawString(72, y, row[0])
        canvas.drawRightString(240, y, row[1])
        canvas.drawString(251, y, row[2])
        if row[0] == "A":
            canvas.drawString(251, 668, "empty crates")
    rows = ("Zone | Limit | Goods", "--- | --- | ---", "A | 1,800 | Dry food and empty crates", "B |  | Ice")
    assert blocks(canvas) == ["\n".join(f"| {row} |" for row in rows)]


def test_headings_that_are_drawn_last_stand_above_their_columns(canvas):
    canvas.drawString(400, 30, "Imprint")
    for x, text in ((72, "Pallets are weighed at the dock."), (380, "Printers restart when they jam.")):
        canvas.drawString(x, 700, text)
        canvas.drawString(x, 600, "Nothing else is needed here.")
    canvas.setFontSize(18)
    canvas.drawString(380, 730, "Printers")
    canvas.drawString(72, 630, "Notes")
    canvas.drawString(72, 730, "Receiving")
    starts = [block.lstrip("# ").split()[0] for block in blocks(canvas)]
    assert starts == [
        "Receiving",
        "Pallets",
        "Notes",
        "Nothing",
        "Printers",
        "Printers",
        "Nothing",
        "Imprint",
    ]


def test_columns_that_are_drawn_row_by_row_are_read_one_after_the_other(canvas):
    columns = [
        [f"the {side} column goes on in its line {n} and" for n in range(5)] for side in ("one", "two")
    ]
    for row, texts in enumerate(zip(*columns, strict=True)):
        canvas.drawString(72, 700 - 14 * row, texts[0])
        canvas.drawString(380, 700 - 14 * row, texts[1])
    assert blocks(canvas) == [" ".join(column) for column in columns]


@pytest.mark.parametrize("turn", [0, 90])
def test_what_is_filled_in_stands_beside_its_label(canvas, turn):
    canvas.setPageRotation(turn)
    for y, label in ((600, "Supplier"), (560, "Country"), (520, "Secret"), (480, "Total:")):
        canvas.drawString(72, y, label)
    canvas.drawString(90, 440, "Insured")
    canvas.drawString(90, 400, "Fragile")
    canvas.drawString(300, 480, "4,500")
    form, size = canvas.acroForm, {"x": 140, "height": 18}
    form.textfield(value="Green Leaf Tea", y=595, **size)
    form.choice(value="cn", options=[("China", "cn"), ("India", "in")], y=555, **size)
    form.textfield(value="hidden words", fieldFlags="password", y=515, **size)
    form.checkbox(checked=True, x=72, y=438, size=12)
    form.checkbox(checked=False, x=72, y=398, size=12)
    canvas.textAnnotation("请核对数量", (300, 300, 320, 320))
    assert blocks(canvas) == [
        *("Supplier Green Leaf Tea", "Country China", "Secret", "Total: 4,500", "☒ Insured", "☐ Fragile"),
        "Comment: 请核对数量",
    ]


@pytest.mark.parametrize(
    ("seen", "meant"),
    [
        (".(תבשב אל) nginx 1.2 םע 12:30 העשב", "בשעה 12:30 עם nginx 1.2 (לא בשבת)."),
        (".)תבשב אל( 50% העשב", "בשעה 50% (לא בשבת)."),
        ("They greet with םלוע םולש each day.", "They greet with שלום עולם each day."),
        ("4,500 \ufee1\ufefc\ufeb4\ufedf\ufe8d", "السلام 4,500"),
    ],
)
def test_hebrew_and_arabic_are_put_in_the_order_of_reading(seen, meant):
    glyph = {"size": 10, "bottom": 10, "matrix": (1, 0)}
    assert (
        text_of([glyph | {"text": it, "x0": 5 * at, "x1": 5 * at + 5} for at, it in enumerate(seen)]) == meant
    )


def test_what_a_pdf_loses_is_reported(canvas):
    from reportlab.lib.utils import ImageReader

    pdfmetrics.registerFont(cidfonts.UnicodeCIDFont(CHINESE.font))
    canvas.drawString(72, 700, ENGLISH.lead)
    canvas.drawImage(ImageReader(io.BytesIO(picture())), 72, 300, 200, 200)
    canvas.roundRect(58, 698, 10, 10, 2)
    canvas.showPage()
    canvas.setFont(CHINESE.font, 12)
    canvas.drawString(72, 700, "∑x")
    assert parse("pdf", canvas.getpdfdata()).remarks == (
        "these pages have pictures, which were left out: 1",
        "these pages have drawn boxes, which were left out with any ticks: 1",
        "these pages have formulas, which may have lost their layout: 2",
    )


def word(body, **parts):
    """Parse the least DOCX that holds these, since a template's styles take most of the time."""
    parts["document"] = f"<w:document {SPACES}><w:body>{body}</w:body></w:document>"
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, xml in parts.items():
            archive.writestr(f"word/{name}.xml", xml)
    return parse("docx", saved.getvalue())


def run(text, space="w"):
    return f"<{space}:r><{space}:t>{text}</{space}:t></{space}:r>"


def math(name, **parts):
    inner = (f"<m:{k}>{v if v.startswith('<') else run(v, 'm')}</m:{k}>" for k, v in parts.items())
    return f"<m:{name}>{''.join(inner)}</m:{name}>"


def test_formulas_are_spelled_out():
    root = math("rad", e=math("sSup", e="b", sup="2") + run("-4ac", "m"))
    formulas = (
        run("x=", "m") + math("f", num=run("-b±", "m") + root, den="2a"),
        run("1", "m") + math("f", num="1", den="2"),
        math("nary", sub="0", sup="n", e=math("d", e=math("sSub", e="x", sub="i") + run("+1", "m"))),
    )
    body = "".join(
        f"<w:p><m:oMathPara><m:oMath>{formula}</m:oMath></m:oMathPara></w:p>" for formula in formulas
    )
    assert word(body).text.strip().split("\n\n") == ["x=(-b±√(b^2-4ac))/(2a)", "1 1/2", "∫_0^n (x_i+1)"]
    page = b"""<p><math><mfrac><msup><mn>10</mn><mn>6</mn></msup><msqrt><mi>n</mi></msqrt></mfrac></math>
    <p><math><semantics><mi>y</mi><annotation encoding="application/x-tex">y^2</annotation></semantics></math>
    <span class=katex-html>y2</span>"""
    assert parse("html", page).text.split() == ["(10^6)/(√n)", "y^2"]


def test_boxes_choices_and_fields_keep_their_values():
    def field(data):
        marks = (f'<w:r><w:fldChar w:fldCharType="{kind}">{inner}</w:fldChar></w:r>' for kind, inner in data)
        return "".join(marks)

    def legacy(code, data):
        start, end = field([("begin", f"<w:ffData>{data}</w:ffData>")]), field([("end", "")])
        return f"{start}<w:r><w:instrText> {code} </w:instrText></w:r>{end}"

    ticked = '<w:sdtPr><w14:checkbox><w14:checked w14:val="1"/></w14:checkbox></w:sdtPr>'
    options = '<w:result w:val="1"/><w:listEntry w:val="Air"/><w:listEntry w:val="Sea"/>'
    paragraphs = (
        f"<w:sdt>{ticked}<w:sdtContent>{run('☒')}</w:sdtContent></w:sdt>{run(' Insured')}",
        legacy("FORMCHECKBOX", '<w:checkBox><w:default w:val="0"/></w:checkBox>') + run(" Fragile"),
        run("By ") + legacy("FORMDROPDOWN", f"<w:ddList>{options}</w:ddList>"),
        run("Table ") + f'<w:fldSimple w:instr="SEQ Table">{run("7")}</w:fldSimple>',
    )
    expected = ["☒ Insured", "☐ Fragile", "By Sea", "Table 7"]
    assert word("".join(f"<w:p>{it}</w:p>" for it in paragraphs)).text.strip().split("\n\n") == expected
    page = b"""<form><p><input type=checkbox checked> Insured<p><input type=radio> Fragile
    <p>By<select><option>Air<option selected>Sea</select>
    <p>Table <input value=7><input type=hidden value=x>"""
    assert parse("html", page).text.strip().split("\n\n") == expected


def test_a_run_reads_as_word_shows_it():
    def styled(style, text):
        return f"<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>"

    hint = f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{run('Click')}</w:sdtContent></w:sdt>"
    paragraphs = {
        "5μg": run("5") + styled('<w:rFonts w:ascii="Symbol"/>', "m") + run("g"),
        "☑Yes": styled('<w:rFonts w:ascii="Wingdings 2"/>', "\uf052") + run("Yes"),
        "10^4": run("10") + styled('<w:position w:val="8"/>', "4"),
        "~~30~~45": styled("<w:dstrike/>", "30") + run("45"),
        "30 40 50": "<w:r><w:t>30</w:t><w:ptab/><w:t>40</w:t><w:cr/><w:t>50</w:t></w:r>",
        "Shown": styled('<w:vanish w:val="0"/>', "Shown") + styled("<w:vanish/>", "Hidden"),
        "Owner:": run("Owner:") + hint,
    }
    converted = word("".join(f"<w:p>{it}</w:p>" for it in paragraphs.values()))
    assert converted.text.split("\n\n") == list(paragraphs)
    assert converted.remarks == ("these were left out: hidden text",)


def test_a_line_break_in_a_pages_source_is_a_space():
    assert parse("html", b"<p>It lifts 3\n  tons.<br>No more.").text == "It lifts 3 tons.  \nNo more."


def test_paragraphs_have_the_numbers_that_word_shows():
    def scheme(number, *levels):
        rules = (
            f'<w:lvl w:ilvl="{at}"><w:start w:val="1"/><w:numFmt w:val="{style}"/>'
            f'<w:lvlText w:val="{text}"/></w:lvl>'
            for at, (style, text) in enumerate(levels)
        )
        return f'<w:abstractNum w:abstractNumId="{number}">{"".join(rules)}</w:abstractNum>'

    def item(list_id, text, level=0, style="Normal"):
        number = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{list_id}"/></w:numPr>'
        return f'<w:p><w:pPr><w:pStyle w:val="{style}"/>{number}</w:pPr>{run(text)}</w:p>'

    anew = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    numbering = scheme(1, ("decimal", "%1."), ("lowerLetter", "(%2)")) + scheme(
        2, ("chineseCounting", "第%1章")
    )
    for list_id, (of, more) in enumerate([(1, ""), (1, anew), (2, "")], 1):
        numbering += f'<w:num w:numId="{list_id}"><w:abstractNumId w:val="{of}"/>{more}</w:num>'
    body = item(3, "收货", style="Heading1") + item(1, "Unpack") + item(1, "Lid", 1) + item(1, "Count")
    body += item(0, "Pause.") + item(1, "Sign") + item(3, "发货", style="Heading1") + item(2, "Pack")
    text = word(body, numbering=f"<w:numbering {SPACES}>{numbering}</w:numbering>").text
    assert [line for line in text.split("\n") if line] == [
        *("# 第一章 收货", "1. Unpack", "   - (a) Lid", "2. Count", "Pause.", "3. Sign"),
        *("# 第二章 发货", "1. Pack"),
    ]


@pytest.mark.slow
def test_comments_are_kept_and_what_is_not_is_reported():
    import docx

    document = docx.Document(io.BytesIO(as_docx(ENGLISH)))
    document.add_comment(document.paragraphs[2].runs, "Three percent since May.", initials="QA")
    document.sections[0].header.paragraphs[0].text = "Internal"
    document.save(saved := io.BytesIO())
    read = parse("docx", saved.getvalue())
    assert "cold room.[QA1]" in read.text
    assert read.text.strip().endswith("Comment [QA1]\n:   Three percent since May.")
    assert read.remarks == ("these were left out: pictures, headers and footers",)
    assert word(f"<w:p><w:novel>{run('New')}</w:novel></w:p>").remarks == (
        "these were left out: the text in <novel>",
    )
    assert parse("html", b"<p>See <img src=a.png>").remarks == ("its pictures and other media were left out",)
