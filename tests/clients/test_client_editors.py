"""Editing a config's text: what is not ours stays, and removing gives back the same bytes."""

import json
import tomllib
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from uams_hybrid.clients.configs import JsonText
from uams_hybrid.clients.launch import Launch, is_our_hook
from uams_hybrid.clients.parts import Hooks, Patch, Rules, Server
from uams_hybrid.errors import InvalidInputError

LAUNCH = Launch(("/opt/my tools/uams",), '/home/Ann\'s "记忆" 库', is_windows=False)
JSON_SERVER, TOML_SERVER = Server(Path("a.json")), Server(Path("a.toml"), "mcp_servers")
HOOKS = Hooks(Path("a.json"), {"Stop": None, "PostToolUse": "Bash"}, {"timeout": 10})
FLAT_HOOKS = Hooks(Path("a.json"), {"Stop": None}, {}, is_flat=True)


def added(part, text):
    """Add `part`, and check that a repeat changes nothing and that removing it restores `text`."""
    memo = {}
    after = part.add(text, memo, LAUNCH, "claude")
    assert after != text
    assert part.add(after, memo, LAUNCH, "claude") == after
    assert part.remove(after, memo) == text
    return after


GAPS = st.sampled_from(["", "", " ", "\n", "\n\t", "\r\n  ", ' // "x": }\xa0\n', "/* , ] */", "\n/* c */ "])
SCALARS = st.sampled_from(["1.10", "null", '"http://a/*b*/"', '"\\"}"', '"中"', "{}", "[ ]"])


@st.composite
def containers(draw, members, brackets):
    parts = [draw(GAPS) + member + draw(GAPS) for member in draw(members)]
    comma = "," if parts and draw(st.booleans()) else ""
    return brackets[0] + ",".join(parts) + comma + draw(GAPS) + brackets[1]


def objects(**values):
    chosen = st.fixed_dictionaries({}, optional=values)
    return containers(chosen.map(lambda found: [f'"{key}": {text}' for key, text in found.items()]), "{}")


GROUPS = containers(st.lists(st.just('{"hooks": [{"command": "make"}]}'), max_size=2), "[]")
CONFIGS = objects(
    version=st.just("1"), mcpServers=objects(other=SCALARS), hooks=objects(Stop=GROUPS), last=SCALARS
)


@pytest.mark.slow
@settings(max_examples=200, deadline=None, database=None)
@given(GAPS, CONFIGS, GAPS, st.sampled_from([JSON_SERVER, HOOKS, FLAT_HOOKS]))
def test_json_in_any_layout_comes_back_byte_for_byte(lead, config, tail, part):
    before = JsonText(lead + config + tail, {}).get(())
    after = JsonText(added(part, lead + config + tail), {}).get(())
    assert after.get("last") == before.get("last")
    if part is JSON_SERVER:
        assert after["mcpServers"].pop("uams")["args"][2] == LAUNCH.root
        assert after["mcpServers"] == before.get("mcpServers", {})
    else:
        assert after["hooks"]["Stop"][:-1] == before.get("hooks", {}).get("Stop", [])


@pytest.mark.parametrize("indent", [None, 2, 4, "\t"])
@pytest.mark.parametrize("part", [JSON_SERVER, HOOKS, FLAT_HOOKS])
def test_strict_json_stays_strict_and_in_its_style(part, indent):
    before = {"theme": "暗", "mcpServers": {"a": {"command": "a"}}, "hooks": {"Stop": [{"hooks": []}]}}
    after = added(part, json.dumps(before, indent=indent, ensure_ascii=False))
    assert after == json.dumps(json.loads(after), indent=indent, ensure_ascii=False)


def test_removing_never_lets_a_comment_swallow_a_neighbour():
    ours = json.dumps(JSON_SERVER.entry(LAUNCH.mcp("claude")))
    text = f'{{"mcpServers": {{ // mine\n "uams": {ours}, "b": 2}}}}'
    assert JsonText(JSON_SERVER.remove(text, {}), {}).get(()) == {"mcpServers": {"b": 2}}


def test_a_handler_that_the_user_put_into_our_group_stays():
    config = json.loads(HOOKS.add("", {}, LAUNCH, "claude"))
    config["hooks"]["Stop"][0]["hooks"].append({"command": "say done"})
    assert json.loads(HOOKS.remove(json.dumps(config), {})) == {
        "hooks": {"Stop": [{"hooks": [{"command": "say done"}]}]}
    }


@pytest.mark.parametrize(
    "text",
    [
        "",
        'model = "o3"',
        '# mine\n[mcp_servers.other]\ncommand = "x" # why\n\n\n',
        'prompt = """\n[mcp_servers.uams]\ncommand = "no"\n"""\nlist = [\n  ["a"],\n]\n[[skills]]\na = 1\n',
        "[mcp_servers.\"uams\"] # old\ncommand = 'python' # kit\nargs = [\n 'a.py',\n]\n"
        "[mcp_servers.uams.env]\nA = '1'",
        '[mcp_servers.uams]\ncommand = "run.sh"\n',
    ],
)
def test_toml(text):
    before, after = tomllib.loads(text), tomllib.loads(added(TOML_SERVER, text))
    ours = after["mcp_servers"].pop("uams")
    assert [ours.pop("command"), *ours.pop("args")] == LAUNCH.mcp("claude")
    assert ours.get("env") == before.setdefault("mcp_servers", {}).pop("uams", {}).get("env")
    assert after == before


def test_tables_that_codex_adds_after_ours_stay_and_those_below_ours_go():
    text = TOML_SERVER.add("a = 1\n", {}, LAUNCH, "codex")
    theirs = '\n# trusted\n[projects."/p"]\ntrust_level = "trusted"\n'
    text += f'{theirs}\n[mcp_servers.uams.tools.uams_write]\napproval_mode = "approve"\n'
    assert TOML_SERVER.remove(text, {}) == f"a = 1\n{theirs}"


@pytest.mark.parametrize("text", ["", "# patches\n[]\n", "---\n", "  - id: a\n    config: !!js ctx.x"])
def test_yaml(text):
    after = added(Patch(Path()), text).replace("!!js", "")
    assert yaml.safe_load(after)[-1]["insert"][0]["config"]["args"] == LAUNCH.mcp("claude")[1:]
    assert Patch(Path()).words(after) == LAUNCH.mcp("claude")


@settings(max_examples=60, deadline=None, database=None)
@given(st.text("a中#\n\r ", max_size=8))
def test_a_rule_block_comes_out_of_any_text(text):
    assert added(Rules(Path()), text).startswith(text)


@pytest.mark.parametrize(
    ("part", "text", "reason"),
    [
        (JSON_SERVER, '{\n"a": 1\n"b": 2}', "line 3"),
        (JSON_SERVER, '{"a": {"b": ', "line 1"),
        (JSON_SERVER, "{} {}", "line 1"),
        (JSON_SERVER, "{,}", "line 1"),
        (JSON_SERVER, "[]", "JSON object"),
        (JSON_SERVER, '{"mcpServers": []}', "mcpServers is not an object"),
        (JSON_SERVER, '{"mcpServers": {"uams": {"url": "http://localhost"}}}', "another way"),
        (
            JSON_SERVER,
            '{"mcpServers": {"uams": {"command": "x", "args": ["--password=hunter22x"]}}}',
            "another",
        ),
        (HOOKS, '{"hooks": {"Stop": {}}}', "Stop is not a list"),
        (TOML_SERVER, "a = 1\nb =\n", "line 2"),
        (TOML_SERVER, 'mcp_servers = {a = {command = "a"}}\n', "tables"),
        (Patch(Path()), "- a\n- [b\n", "YAML at line"),
        (Patch(Path()), "a: b\n", "list"),
        (Rules(Path()), "<!-- uams:begin -->\nthe user's own lines\n", "pair up"),
    ],
)
def test_what_cannot_be_edited_safely_is_refused(part, text, reason):
    with pytest.raises(InvalidInputError, match=reason):
        part.add(text, {}, LAUNCH, "claude")


@pytest.mark.parametrize(
    ("program", "shell", "line"),
    [
        (r"C:\py\uams.exe", "powershell", 'C:/py/uams.exe hook --agent codex --uams-root "D:/my memory"'),
        (
            r"C:\A B\uams.exe",
            "powershell",
            '& "C:/A B/uams.exe" hook --agent codex --uams-root "D:/my memory"',
        ),
        (
            r"C:\$a's\uams.exe",
            "powershell",
            "& 'C:/$a''s/uams.exe' hook --agent codex --uams-root \"D:/my memory\"",
        ),
        (r"C:\A B\uams.exe", "bash", "'C:/A B/uams.exe' hook --agent codex --uams-root 'D:/my memory'"),
    ],
)
def test_quoting_on_windows(program, shell, line):
    launch = Launch((program,), r"D:\my memory", is_windows=True)
    assert launch.line(launch.hook("codex"), shell) == line
    assert is_our_hook(line)


def test_only_a_line_of_our_own_making_is_our_hook():
    ours = "/bin/python -P -m uams_hybrid hook --agent claude --uams-root /m"
    others = [f"{ours} && say done", f"nice {ours}", "other hook --agent a --uams-root /m", "it's", "", None]
    assert is_our_hook(ours)
    assert list(filter(is_our_hook, others)) == []


@pytest.mark.parametrize("text", ["\n !", "&anchor", '""'])
def test_a_list_of_patches_is_not_added_to_an_empty_value(text):
    with pytest.raises(InvalidInputError, match="not a YAML list"):
        Patch(Path()).add(text, {}, LAUNCH, "dsh")
