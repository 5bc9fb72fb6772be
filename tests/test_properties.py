"""What holds for any input. The round trip of a whole entry is in test_files.py."""

import runpy
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from uams_hybrid.errors import InvalidInputError, UamsError
from uams_hybrid.store import entries, frontmatter
from uams_hybrid.text.dates import read_periods
from uams_hybrid.text.decoding import clean_text, decode, normalized
from uams_hybrid.text.tokens import index_terms
from uams_hybrid.times import read_time

NOW = datetime(2026, 5, 8, 12, tzinfo=UTC)
quick = settings(deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow])

TRICKY = st.sampled_from(
    ["---", "\n", "\\", "null", "1.10", "0x1", ": ", " #", "- ", "'", '"', "\x85", "[", "&a"]
)
TEXTS = (
    st.lists(st.text(max_size=6) | TRICKY, min_size=1, max_size=4).map("".join).map(clean_text).filter(bool)
)
VALUES = TEXTS | st.lists(TEXTS, max_size=3)
FIELDS = st.dictionaries(st.sampled_from(["subject", "tags", "source", "mine", "owner"]), VALUES)


@quick
@given(FIELDS)
def test_any_yaml_reader_reads_our_front_matter_as_we_do(fields):
    text = frontmatter.render_yaml({"title": "T"} | fields)
    assert yaml.safe_load(text[4:-4]) == frontmatter.parse(text).fields == {"title": "T"} | fields


@quick
@given(FIELDS, FIELDS, st.sampled_from([frontmatter.render_yaml, frontmatter.render_json]), TEXTS)
@pytest.mark.slow
def test_an_update_sets_its_fields_and_keeps_all_else(fields, changes, render, body):
    edited = entries.edit_file((render({"title": "T"} | fields) + body).encode(), changes).decode()
    matter = frontmatter.parse(edited)
    assert (matter.fields, edited[matter.body_start :]) == ({"title": "T"} | fields | changes, body)


@quick
@given(st.text("abZ19 .-_éÅñ한がデ部署环境，", max_size=30))
def test_terms_do_not_depend_on_composition_or_width(text):
    wide = "".join(chr(ord(letter) + 0xFEE0) if "!" <= letter <= "~" else letter for letter in text)
    assert index_terms(unicodedata.normalize("NFD", text)) == index_terms(wide) == index_terms(text)


@quick
@given(
    st.text("ae1 é\u0301\u0316\u1112\u1161ｶﾞ中，─", min_size=1, max_size=30), st.sampled_from(["NFC", "NFKC"])
)
def test_long_text_is_normalized_as_short_text_is(unit, form):
    text = f"{unit} " * 600
    assert normalized(form, text) == unicodedata.normalize(form, text)


SPELLINGS = (
    "{0:%Y-%m-%d}",
    "{0:%B} {0.day}, {0.year}",
    "{0.day} {0:%b %Y}",
    "{0.year}年{0.month}月{0.day}日",
)


@quick
@given(st.dates(date(1990, 1, 1), date(2040, 12, 31)), st.sampled_from(SPELLINGS))
def test_a_day_in_any_spelling_is_read_as_that_day(day, spelling):
    (period,) = read_periods(f"what broke on {spelling.format(day)}?", NOW)
    assert (period.start.date(), period.end - period.start) == (day, timedelta(1))
    assert read_time(spelling.format(day)).date() == day


def test_an_edit_is_refused_if_the_file_would_then_be_decoded_otherwise():
    data = b"---\ntitle: caf\xe9\n---\n" + "部署环境说明\n".encode()  # only its body shows it to be UTF-8
    with pytest.raises(InvalidInputError, match="cannot be changed safely"):
        entries.edit_file(data, {}, body="Plain words.")


def test_a_file_with_stray_zeros_reads_the_same_after_an_edit():
    data = b"a\0" * 20 + b"a"  # at an even length, it is UTF-16
    for changes in ({"pinned": True}, {"pinned": False}):
        assert decode(entries.edit_file(data, changes))[0].endswith(data.decode())


def test_a_file_in_a_western_code_page_reads_the_same_after_an_edit():
    data = b"caf\xe9 \x8d\x90\x9d\n"
    assert decode(entries.edit_file(data, {"pinned": True}))[0].endswith(decode(data)[0])


def test_the_fuzz_targets_still_fit_the_code():
    targets = runpy.run_path(Path(__file__).resolve().parent.parent / "eval/fuzz_targets.py")["TARGETS"]
    for function, seeds in targets.values():
        accepted = 0
        for seed in seeds:
            with suppress(UamsError):
                function(seed)
                accepted += 1
        assert accepted, function.__name__
