import pytest

from uams_hybrid.text.negation import has_negation


@pytest.mark.parametrize("text", ["Never.", "It WON’T do", "dont", "avoiding it", "不要", "別動", "并非如此"])
def test_negations(text):
    assert has_negation(text)


@pytest.mark.parametrize("text", ["Note the knot", "I want it", "非常不错", "特别是未来", "没问题"])
def test_words_that_only_hold_one(text):
    assert not has_negation(text)
