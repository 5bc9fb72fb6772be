import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uams_hybrid.text import similarity
from uams_hybrid.text.sentences import CHUNK_BYTES, PASSAGE_BYTES, chunks, passages, split_sentences

PIECES = ["word ", "A sentence ends. ", "一句话。", "\n", "\n\n## Heading\n", "长" * 300, "x" * 700, " " * 50]


@pytest.mark.parametrize("body", ["", "One line.", "两行\n文字"])
def test_a_short_body_is_one_span(body):
    assert passages(body) == chunks(body) == [(0, len(body))]


@pytest.mark.parametrize(("cut", "limit"), [(passages, PASSAGE_BYTES), (chunks, CHUNK_BYTES)])
@given(pieces=st.lists(st.sampled_from(PIECES), max_size=60))
def test_spans_are_ordered_bounded_and_lose_no_text(cut, limit, pieces):
    body = "".join(pieces)
    spans = cut(body)
    assert spans
    assert all(first[1] <= second[0] for first, second in pairwise(spans))
    assert all(len(body[start:end].encode()) <= limit for start, end in spans)
    assert "".join("".join(body[start:end] for start, end in spans).split()) == "".join(body.split())


def test_spans_end_with_sentences():
    body = "The cache is warmed at night. " * 100
    assert all(body[start:end].endswith("night.") for start, end in chunks(body))


def test_spans_are_about_equal_so_that_no_scrap_is_left():
    sizes = [end - start for start, end in passages("The cache is warmed at night. " * 105)]
    assert sizes == [1589, 1559]


def test_the_sentences_that_tombstones_checksum_never_change():
    text = '# Title\n- Use v1.2, e.g. this; or "that." Why?! 他说：“好。”先备份；再升级\n---'
    expected = ["Title", "Use v1.2, e.g", "this", 'or "that." Why', "他说：“好", "”先备份", "再升级"]
    assert similarity.sentences(text) == expected


def test_a_heading_starts_a_passage():
    body = "intro text\n" * 100 + "## Rollback\n" + "later text\n" * 250
    assert any(body.startswith("## Rollback", start) for start, _ in passages(body))


@pytest.mark.parametrize(
    "expected",
    [
        ["Use a linter, e.g. Ruff.", "Dr. Li agrees!", "Why?"],
        ['He said "Stop. Now" and left.', "Run `a. b` next."],
        ["Cats, dogs etc. are fine, and fish etc.", "Birds are not."],
        ["先备份；再升级。", "真的吗?", "好"],
        ["Deploy daily. Unless it is Friday.", "Tell Ann."],
    ],
)
def test_whole_sentences_are_cut_only_where_one_ends(expected):
    text = (" " if expected[0].isascii() else "").join(expected)
    assert split_sentences(text, re.compile("Unless")) == expected


def test_a_line_break_always_ends_a_sentence():
    assert split_sentences('A 5" disk\nUnless a 3" one', re.compile("Unless")) == [
        'A 5" disk',
        'Unless a 3" one',
    ]
