"""One handbook in English and one in Chinese, made into files by the libraries that people use for that."""

import html
import io
import zipfile
from functools import cache
from typing import NamedTuple


class Handbook(NamedTuple):
    title: str
    first_heading: str
    prose: str
    table_heading: str
    rows: tuple
    second_heading: str  # on the second page, where there are pages
    lead: str
    code: str
    font: str


ENGLISH = Handbook(
    "Warehouse Handbook",
    "Receiving",
    "Every pallet that arrives at the loading dock is weighed before it is unwrapped. If its weight differs "
    "from the delivery note by more than two percent, the driver waits while a supervisor counts the "
    "cartons. Frozen goods skip the queue and go straight to the cold room.",
    "Storage limits",
    (("Zone", "Goods", "Temperature"), ("A", "Dry food", "18 C"), ("B", "Vaccines", "4 C")),
    "Label printers",
    "When a printer jams, restart its spooler from the dock terminal.",
    "# stop it first\nfor printer in dock_a dock_b; do\n    spoolctl restart $printer\ndone",
    "Helvetica",
)
CHINESE = Handbook(
    "仓库手册",
    "收货流程",
    "每个托盘到达月台后，都要先称重再拆膜。如果重量与送货单相差超过百分之二，司机需要等待，"
    "由主管逐箱清点之后才能离开。冷冻货物不必排队，直接送进冷库，并在十分钟之内登记温度。",
    "存放要求",
    (("区域", "货物", "温度"), ("甲", "干货", "十八度"), ("乙", "疫苗", "四度")),
    "标签打印机",
    "打印机卡纸时，请在月台终端上重启后台服务。",
    ENGLISH.code,
    "STSong-Light",
)


def as_markdown(book):
    rows = [book.rows[0], ["---"] * 3, *book.rows[1:]]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return (
        f"# {book.title}\n\n## {book.first_heading}\n\n{book.prose}\n\n"
        f"### {book.table_heading}\n\n{table}\n\n"
        f"## {book.second_heading}\n\n{book.lead}\n\n```\n{book.code}\n```\n"
    ).encode()


def as_html(book, charset="utf-8"):
    from markdown_it import MarkdownIt

    content = MarkdownIt("commonmark").enable("table").render(as_markdown(book).decode())
    return (
        f'<!DOCTYPE html><html><head><meta charset="{charset}"><title>{html.escape(book.title)}</title>'
        "<style>td, th { border: 1px solid } table { border-collapse: collapse }</style>"
        "<script>var tracker = 1</script></head><body><nav><a href='/'>Sitemap</a></nav>"
        f"<main>{content}</main><footer>Imprint</footer></body></html>"
    ).encode(charset)


@cache
def as_docx(book):
    import docx

    document = docx.Document()
    document.add_heading(book.title, 0)
    document.add_heading(book.first_heading, 2)
    document.add_paragraph(book.prose)
    document.add_picture(io.BytesIO(picture()))
    document.add_heading(book.table_heading, 3)
    table = document.add_table(len(book.rows), 3)
    for row, texts in zip(table.rows, book.rows, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    document.add_heading(book.second_heading, 2)
    document.add_paragraph(book.lead)
    for line in book.code.splitlines():
        document.add_paragraph().add_run(line).font.name = "Consolas"
    document.save(saved := io.BytesIO())
    return saved.getvalue()


def as_pdf(book, *, encrypt=None, scanned_page=False):
    from reportlab import platypus
    from reportlab.lib.styles import ParagraphStyle
    from reportlab.pdfbase import cidfonts, pdfmetrics

    pdfmetrics.registerFont(cidfonts.UnicodeCIDFont(CHINESE.font))

    def text(words, size=11):
        wrap = None if words.isascii() else "CJK"
        style = ParagraphStyle("", fontName=book.font, fontSize=size, leading=size * 1.3, wordWrap=wrap)
        return platypus.KeepTogether([platypus.Paragraph(words, style), platypus.Spacer(1, 8)])

    def running_head(canvas, document):
        canvas.setFont("Helvetica", 8)
        canvas.drawString(72, 810, "Internal use only")
        canvas.drawString(290, 30, f"Page {document.page}")

    rules = [("GRID", (0, 0), (-1, -1), 0.5, "black"), ("FONTNAME", (0, 0), (-1, -1), book.font)]
    story = [
        *(text(book.title, 22), text(book.first_heading, 16), text(book.prose), text(book.table_heading, 13)),
        *(platypus.Table(book.rows, style=rules), platypus.PageBreak()),
        *(text(book.second_heading, 16), text(book.lead)),
        platypus.Preformatted(book.code, ParagraphStyle("", fontName="Courier", fontSize=9)),
    ]
    if scanned_page:
        story += [platypus.PageBreak(), platypus.Image(io.BytesIO(picture()), 400, 560)]
    template = platypus.SimpleDocTemplate(saved := io.BytesIO(), encrypt=encrypt)
    template.build(story, onFirstPage=running_head, onLaterPages=running_head)
    return saved.getvalue()


def picture(kind="PNG"):
    """Return a picture of some text; as a PDF, that is what a scanner makes."""
    from PIL import Image, ImageDraw

    image = Image.new("L", (300, 420), "white")
    ImageDraw.Draw(image).text((20, 20), "Delivery note 4711")
    image.save(saved := io.BytesIO(), kind)
    return saved.getvalue()


MAKERS = {"md": as_markdown, "html": as_html, "docx": as_docx, "pdf": as_pdf}


def with_body(xml, **parts):
    """Return a real DOCX with another main part, and perhaps other parts of its folder `word`."""
    new = {f"word/{name}.xml": text for name, text in {"document": xml, **parts}.items()}
    with (
        zipfile.ZipFile(io.BytesIO(as_docx(ENGLISH))) as original,
        zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as changed,
    ):
        for name in dict.fromkeys([*original.namelist(), *new]):
            changed.writestr(name, new[name] if name in new else original.read(name))
    return saved.getvalue()
