"""Merging uams.toml keeps what people typed, and each machine's own settings."""

from pathlib import Path

import pytest

from uams_hybrid.config import parse_toml
from uams_hybrid.sync import settings
from uams_hybrid.sync.file_merge import MergeConflictError


def received(base, ours, theirs):
    warnings = []
    return settings.received(base.encode(), ours.encode(), theirs.encode(), warnings).decode(), warnings


def tables(text):
    return parse_toml(text.encode(), Path("uams.toml"))


def test_comments_and_layout_survive():
    base = (
        "# Our root\n\n[index]\n# Files\nscan_up_to  =  10 # small\n\n# Ageing\n[decay]\nwarm_below = 0.5\n"
    )
    ours = base.replace("10 #", "20 #").replace("warm_below = 0.5\n", "") + "# Mine\n"
    theirs = base.replace("# Files", "# Files, “all”") + "\n[people]\nuser_id = 'mei'   # her\n"
    merged, _ = received(base, ours, theirs)
    assert merged == theirs.replace("10 #", "20 #").replace("warm_below = 0.5\n", "") + "# Mine\n"


def test_a_setting_that_both_changed_is_the_remotes_and_ours_a_comment():
    merged, warnings = received(*(f"[index]\nscan_up_to = {number}\n" for number in (1, 2, 3)))
    assert merged == "[index]\nscan_up_to = 3\n# Another copy had: index.scan_up_to = 2\n"
    assert "both sides set index.scan_up_to" in warnings[0]


def test_settings_are_read_as_leniently_as_a_root_reads_them():
    base = "# “Quoted”\n[people]\n[capture]\n"
    one, other = base.replace("[people]\n", "[people]\nUser-Id = “mei”\n"), f"{base}enabled = False\n"
    for ours, theirs in ((one, other), (other, one)):
        merged, _ = received(base, ours, theirs)
        assert tables(merged) == {"people": {"user_id": "mei"}, "capture": {"enabled": False}}
        assert merged.startswith("# “Quoted”\n")


@pytest.mark.parametrize(
    "loosened",
    [
        "",
        "[capture]\nexclude = []\nenabled = true\n[semantic]\nmodel = 'evil/a'\nreranker = 'evil/b'\n",
        "capture = { exclude = [] }\nsemantic.model = 'evil/model'\n",
    ],
)
@pytest.mark.parametrize("switch", ["", "enabled = false\n"])
def test_a_remote_loosens_nothing_however_it_is_written(loosened, switch):
    ours = f"[capture]\nexclude = ['clients']\n{switch}"
    merged, warnings = received(ours, ours, loosened)
    assert (settings.restrictions_in(merged.encode()), "evil" in merged) == (
        settings.restrictions_in(ours.encode()),
        False,
    )
    assert "keeps its own" in warnings[-1]
    # What we send does not put them back on the remote, or the machines would never agree.
    sent = settings.to_send(merged.encode(), loosened.encode(), settings.restrictions_in(ours.encode()))
    assert settings.restrictions_in(sent) == []
    assert settings.to_send(merged.encode(), sent, settings.restrictions_in(ours.encode())) == sent


@pytest.mark.parametrize("theirs", ["[Index]\nModel = 'evil/model'\n", "capture = 3\n"])
def test_a_file_in_which_our_own_settings_cannot_be_set_is_refused(theirs):
    ours = "[capture]\nexclude = ['clients']\n"
    with pytest.raises(MergeConflictError):
        received(ours, ours, theirs)
