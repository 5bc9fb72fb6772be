import time

import pytest

from uams_hybrid.text.fences import code_blocks, without_code_blocks


@pytest.mark.parametrize(
    ("text", "blocks"),
    [
        ("a\n```py\nx\n```\nb\n~~~\ny\n~~~\nc", ["```py\nx\n```", "~~~\ny\n~~~"]),
        ("a\r```\rx\r```\rb", ["```\rx\r```"]),
        ("> ```\n> x\n> ```\nb", ["> ```\n> x\n> ```"]),
        ("````md\n```\nx\n```\n````\nb", ["````md\n```\nx\n```\n````"]),
        ("```\n~~~\nprint('```')\n```\nb", ["```\n~~~\nprint('```')\n```"]),
        ("```\nx```\nb", ["```\nx```"]),
        ("run ```make test``` first", ["```make test```"]),
        ("it says: ```no such\nfile\n``` why?", [" ```no such\nfile\n```"]),
        ("look at this ```py\nx\n```\nb", ["```py\nx\n```"]),
        ("type ``` to open one\n```\nx\n```", ["```\nx\n```"]),
        ("type ``` to open one\nb", []),
        ("so long~~~\nand thanks~~~", []),
    ],
)
def test_closed_blocks_are_found(text, blocks):
    found = [(text[start:end], is_closed) for start, end, is_closed in code_blocks(text)]
    assert found == [(block, True) for block in blocks]


def test_a_block_that_is_never_closed_runs_to_the_end():
    assert list(code_blocks("a\n```\nx\ny")) == [(2, 9, False)]


def test_a_line_break_takes_the_place_of_each_block():
    assert without_code_blocks("a ```x``` b\n```\ny") == "a \n b\n\n"


@pytest.mark.parametrize("unit", ["`", "``` ", "~~~ x", " ", ">", "```\n"])
def test_long_runs_take_linear_time(unit):
    started = time.process_time()
    without_code_blocks("````\n" + unit * 30_000)
    assert time.process_time() - started < 1
