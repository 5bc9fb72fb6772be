"""Rules that last: what is taken for one, what replaces it, and how it becomes an entry."""

import shutil
from datetime import timedelta
from itertools import count

import pytest
from support import json_lines, snapshot
from support_hooks import Session, shop  # noqa: F401
from support_server import limited_to

from uams_hybrid import Memory
from uams_hybrid.errors import ForbiddenError, NotFoundError
from uams_hybrid.evaluation.extraction import evaluate_prompts
from uams_hybrid.evaluation.report import Options
from uams_hybrid.grants import Grant
from uams_hybrid.times import utc_now

# ruff: noqa: F811
RULE = "Never run the walrus migrations by hand."
_MINUTES = count()
_START = utc_now() - timedelta(days=30)


def say(memory, folder, *prompts, role="user"):
    """Say each prompt in a session of its own, a minute after the one before."""
    for prompt in prompts:
        minute = next(_MINUTES)
        turn = {"role": role, "text": prompt, "time": (_START + timedelta(minutes=minute)).isoformat()}
        memory.capture(f"s{minute}", [turn], project_path=folder)


def briefed(memory, folder):
    """Return the brief without its handoff, which quotes the last prompt."""
    sections = memory.brief(project_path=folder).text.split("\n## ")
    return "\n".join(one for one in sections if not one.startswith("Last handoff"))


def folder_beside(shop, name):
    (shop.parent / name).mkdir()
    return shop.parent / name


@pytest.mark.parametrize(
    "prompts",
    [
        [f"From now on, end your method names with '_{end}'." for end in "abc"],
        [
            "Always start table names with 'x_'.",
            "Going forward, I'd like you to prefix table names with 't_'.",
        ],
        ["以后类名都以 Impl 结尾", "以后类名都以 Svc 结尾"],
        ["Always keep lines under 80 characters.", "From now on keep lines under 120 characters."],
        ["Always squash commits before merging.", "Never squash commits before merging."],
        ["以后提交信息用中文", "以后提交信息用英文"],
        ["let's go with Huey for background jobs", "Huey 不要了，改用 Dramatiq"],
    ],
)
def test_only_the_last_rule_on_a_thing_is_briefed(memory, shop, prompts):
    say(memory, shop, *prompts)
    text = briefed(memory, shop)
    assert [prompt in text for prompt in prompts] == [False] * (len(prompts) - 1) + [True]


def test_rules_on_different_things_all_hold(memory, shop):
    prompts = [
        "Always start function names with 'f_'.",
        "Always start function argument names with 'a_'.",
        "Always end function names with '_x'.",
        "Always add the '@timed' decorator to all methods.",
        "Always add the '@logged' decorator to all methods.",
        "Never edit `schema.sql`.",
        "Never edit `seed.sql`.",
        "Always run the tests before pushing.",
    ]
    say(memory, shop, *prompts, "the tests don't run anymore", "don't run the tests for now")
    say(memory, shop, "I removed the '@timed' decorator from all methods.", role="assistant")
    assert [prompt for prompt in prompts if prompt not in briefed(memory, shop)] == []


@pytest.mark.parametrize(
    ("rule", "withdrawal"),
    [
        ("Always add a licence header to new files.", "You no longer need to add a licence header."),
        ("Always write commit subjects in lower case.", "forget the rule about commit subjects"),
        ("Never push to the release branch.", "you can push to the release branch again"),
        ("以后每个函数都要写注释", "写注释那条规则取消"),
    ],
)
@pytest.mark.slow
def test_a_rule_holds_until_it_is_withdrawn(memory, shop, rule, withdrawal):
    say(memory, shop, rule)
    (saved,) = memory.rules(learn=True, project_path=shop).saved_ids
    say(memory, shop, f"{withdrawal}?", f"Bob wrote:\n{withdrawal}")
    assert rule in briefed(memory, shop)
    say(memory, shop, withdrawal)
    assert rule not in briefed(memory, shop)
    memory.rules(learn=True, project_path=shop)
    assert not memory.get(saved).is_current(utc_now())
    say(memory, shop, rule)
    assert rule in briefed(memory, shop)


@pytest.mark.parametrize("how", ["reported", "saved"])
@pytest.mark.parametrize("is_saved", [False, True])
def test_a_decision_that_was_undone_gives_way_to_the_news(memory, shop, how, is_saved):
    old, news = "let's go with Huey for background jobs", "Jobs now run on Dramatiq, and Huey is removed."
    memory.add(old, project_path=shop) if is_saved else say(memory, shop, old)
    assert old in briefed(memory, shop)
    if how == "saved":
        memory.write("Jobs", news, project_path=shop)
    else:
        memory.capture("later", [{"role": "assistant", "text": news}], project_path=shop)
    assert (old in briefed(memory, shop), news in briefed(memory, shop)) == (False, True)


@pytest.mark.slow
def test_a_rule_amid_an_order_outlasts_any_number_of_prompts_and_a_whim_is_none(memory, shop):
    say(memory, shop, "add the refunds table as well. oh and never seed the live database, Kim does that")
    whims = ["I prefer the shorter title", "I like Option A", "don't edit anything, just let me know"]
    turns = [{"role": "user", "text": text} for text in (*whims, *(f"fix test {n}" for n in range(320)))]
    memory.capture("long", turns, project_path=shop)
    assert [rule.text for rule in memory.rules(project_path=shop).rules] == [
        "never seed the live database, Kim does that"
    ]
    assert "never seed" in briefed(memory, shop)


@pytest.mark.parametrize(
    "rule", ["以后注释用英文，所有项目都一样", "Never use emojis. That goes for all projects."]
)
@pytest.mark.slow
def test_a_rule_for_all_projects_reaches_the_others_and_nothing_else_does(memory, shop, rule):
    blog = folder_beside(shop, "blog")
    say(memory, shop, f"Fix the walrus page.\n{rule}", RULE)
    say(memory, blog, "hello")
    for is_learned in (False, True):
        text = memory.brief(project_path=blog).text
        assert (text.count(rule), "walrus" in text) == (1, False)
        assert [one.body for one in memory.list(scope="global").entries] == [rule] * is_learned
        memory.rules(learn=True, project_path=shop)


@pytest.mark.slow
def test_sure_rules_become_entries_once_and_alike_on_each_machine(root, memory, shop, tmp_path):
    repeated, doubtful = "no wildcard imports please", "I prefer small commits"
    say(memory, shop, RULE, repeated, doubtful, repeated)
    shutil.copytree(root, tmp_path / "other")
    before = snapshot(root / "memory")
    listed = memory.rules(project_path=shop).rules
    assert [(one.text, one.state) for one in listed] == [
        (repeated, "sure"),
        (doubtful, "doubtful"),
        (RULE, "sure"),
    ]
    assert f"{listed[1].rule_id[:13]}, by user, perhaps a rule" in briefed(memory, shop)
    assert snapshot(root / "memory") == before

    saved = memory.rules(learn=True, project_path=shop).saved_ids
    assert saved == (listed[0].rule_id, listed[2].rule_id)
    entry = memory.get(saved[0])
    assert (entry.body, entry.confidence, entry.memory_type) == (repeated, "tentative", "preference")
    assert [turn_id in entry.source for turn_id in listed[0].turn_ids] == [True, True]
    assert memory.rules(learn=True, project_path=shop).saved_ids == ()
    assert briefed(memory, shop).count(RULE) == 1
    with Memory.open(tmp_path / "other", identity="codex") as other:
        other.rules(learn=True, project_path=shop)
    assert snapshot(tmp_path / "other" / "memory") == snapshot(root / "memory")

    memory.rules(accept=[listed[1].rule_id[:8], saved[0]], project_path=shop)
    assert [memory.get(one.rule_id).confidence for one in listed] == ["confirmed", "confirmed", "tentative"]
    with pytest.raises(NotFoundError, match="shows their ids"):
        memory.rules(accept=["nothing"], project_path=shop)


@pytest.mark.parametrize("how", ["rejected", "learned and rejected", "deleted"])
@pytest.mark.slow
def test_a_rule_that_was_turned_down_is_not_learned_again(memory, shop, how):
    say(memory, shop, RULE, RULE)
    (rule,) = memory.rules(learn=how != "rejected", project_path=shop).rules
    memory.delete(rule.rule_id) if how == "deleted" else memory.rules(
        reject=[rule.rule_id], project_path=shop
    )
    memory.index(rebuild=True)
    assert memory.rules(learn=True, project_path=shop).rules == ()
    assert "walrus" not in briefed(memory, shop)
    memory.capture("anew", [{"role": "user", "text": RULE}], project_path=shop)
    assert RULE in briefed(memory, shop)


@pytest.mark.parametrize("what", ["turn", "turn of a deleted entry", "entry", "saved copy"])
@pytest.mark.slow
def test_erasing_leaves_no_word_of_a_learned_rule(root, memory, shop, what):
    say(memory, shop, RULE)
    (rule,) = memory.rules(learn=True, project_path=shop).rules
    target = rule.rule_id if what == "entry" else rule.turn_ids[0]
    if what == "saved copy":
        target = memory.write("Migrations", f"{RULE} Ask Kim.", project_path=shop).entry_id
    if "deleted" in what:
        memory.delete(rule.rule_id)
    memory.delete(target, hard=True)
    memory.rules(learn=True, project_path=shop)
    assert [path for path in root.rglob("*") if path.is_file() and b"walrus" in path.read_bytes()] == []


@pytest.mark.slow
def test_on_a_server_a_rule_for_all_projects_stays_its_authors(memory, shop):
    blog, rule = folder_beside(shop, "blog"), "In all projects, we never deploy the walrus on Fridays."
    for folder in (shop, blog):
        say(memory, folder, "hello")
    one, other = (memory.brief(project_path=folder).resolved_project_id for folder in (shop, blog))
    ann, bob = (limited_to(memory, Grant(name, "write")) for name in ("ann", "bob"))
    guest = limited_to(memory, Grant("cy", "read", frozenset([other])))
    ann.capture("s", [{"role": "user", "text": rule}], project_id=one)
    assert bob.rules(learn=True, project_id=one).saved_ids == ()
    (saved,) = ann.rules(learn=True, project_id=one).saved_ids
    assert memory.get(saved).project_id == one
    assert [rule in who.brief(project_id=other).text for who in (ann, bob, guest, memory)] == [
        True,
        *[False] * 3,
    ]
    assert (guest.rules(project_id=other).count, guest.search("walrus", project_id=other).count) == (0, 0)
    with pytest.raises(ForbiddenError):
        guest.rules(learn=True, project_id=other)


@pytest.mark.slow
def test_a_session_that_starts_saves_the_sure_rules_and_the_command_lists_them(root, memory, shop, uams):
    Session(root, shop).prompt(RULE)
    Session(root, shop, name="next").send("SessionStart", source="startup")
    (entry,) = memory.list(memory_type="preference", project_path=shop).entries
    shown = uams.run("rules", "--format", "text", cwd=shop).stdout
    assert f"{entry.entry_id[:8]}  {RULE}  (saved" in shown
    assert uams("rules", "--reject", entry.entry_id[:8], cwd=shop)["rejectedIds"] == [entry.entry_id]


@pytest.mark.parametrize("is_confirmed", [False, True])
def test_a_rule_from_a_withheld_session_is_withheld_too_unless_it_was_confirmed(
    root, memory, shop, is_confirmed
):
    say(memory, shop, RULE)
    (saved,) = memory.rules(learn=True, project_path=shop).saved_ids
    memory.rules(accept=[saved] * is_confirmed, project_path=shop)
    (file,) = root.glob("sessions/**/*.md")
    before = file.read_bytes()
    file.write_bytes(before.replace(b"---\n", b"---\ninject: never\n", 1))
    memory.rules(learn=True, project_path=shop)
    reminder = memory.remind("Run the walrus migrations by hand", project_path=shop).text
    assert (RULE in briefed(memory, shop), RULE in reminder) == (is_confirmed, is_confirmed)
    file.write_bytes(before)
    assert RULE in briefed(memory, shop)


def test_a_long_rule_is_still_one_once_it_is_saved(memory, shop):
    kinds = " and ".join(f"the {name} ledger" for name in "abcdefghijklmnopqrstuvw")
    say(memory, shop, f"Never delete {kinds}. That goes for all projects.")
    (rule,) = memory.rules(learn=True, project_path=shop).rules
    assert (len(rule.text) > 400, rule.state) == (True, "saved")


def test_an_imported_session_gives_a_handoff(memory, shop, tmp_path):
    said = ("user: Make the checkout page load faster", "edit: cart.py", "assistant: It batches its queries.")
    lines = [{"id": str(at), "session": "s", "text": text} for at, text in enumerate(said)]
    say(memory, shop, "hi")
    memory.import_files(json_lines(tmp_path / "old.jsonl", lines), project_path=shop)
    assert memory.handoff(project_path=shop).handoff.goal == "Make the checkout page load faster"


def test_extraction_is_measured_on_the_prompts_of_sessions(root, tmp_path):
    texts = [RULE, "ok go on", "mind the gap", "Always use tabs.", "Never use yarn."]
    json_lines(
        tmp_path / "memories.jsonl", [{"id": str(n), "text": f"user: {t}"} for n, t in enumerate(texts)]
    )
    labels = [{"id": key, "kind": "rule", "sure": key != "3"} for key in "023"]
    (figures,) = evaluate_prompts([json_lines(tmp_path / "lasting.jsonl", labels)], Options()).sets
    assert [figures.prompts, figures.extracted, round(figures.precision, 2), figures.recall] == [
        5,
        3,
        0.67,
        0.5,
    ]
