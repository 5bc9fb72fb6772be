"""Which errors are the same, and which prompts lay down a rule on a file. The labels are model-labelled."""

import pytest

from uams_hybrid.entry import Entry
from uams_hybrid.sessions import file_notes
from uams_hybrid.sessions.triggers import errors_in, for_error, of_errors, of_paths
from uams_hybrid.times import utc_now


def is_same(first, second):
    assert errors_in(first)
    return for_error(errors_in(first)[0]) in of_errors(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("KeyError: 'due_date'", "E       KeyError: 'due_date'"),
        (
            "redis.exceptions.ReadOnlyError: replica is read-only",
            "FAILED t/a.py::b - ReadOnlyError: replica is read-only",
        ),
        (
            "src/a.ts:3:1: error TS2307: Cannot find module 'zod'",
            "lib/b.ts:91:7: error TS2307: Cannot find module 'zod'",
        ),
        ("error: object 3fa9c1d77 is corrupt in pack", "12:01:44 error: object be01aa9 is corrupt in pack"),
        ("fatal: Unable to write new index in /a/b/.git", "fatal: Unable to write new index in C:\\c\\.git"),
        ("bash: line 3: protoc: command not found", "bash: line 71: protoc: command not found"),
        ("错误：订单 1042 的金额无法解析", "错误: 订单 7 的金额无法解析"),
    ],
)
def test_the_same_error_is_known_again(first, second):
    assert is_same(first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("KeyError: 'due_date'", "KeyError: 'amount'"),
        ("ModuleNotFoundError: No module named 'yaml'", "ModuleNotFoundError: No module named 'lxml'"),
        ("Error: Cannot find module './cart'", "Error: Cannot find module './tax'"),
        ("Error: connect ECONNREFUSED 127.0.0.1:5432", "Error: connect ECONNREFUSED 127.0.0.1:6379"),
        ("cat: a/notes.txt: No such file or directory", "cat: a/plan.txt: No such file or directory"),
    ],
)
def test_errors_about_other_things_differ(first, second):
    assert not is_same(first, second)


def test_what_any_failure_says_sets_off_nothing():
    output = """
        Exit code 1
        lint failed
        1 issues:
        [check] ERROR task failed
        make: *** [Makefile:9: all] Error 2
        --- FAIL: TestTotals (0.01s)
        FAIL src/cart.test.js
        FAILED tests/test_cart.py::test_totals - AssertionError: assert 1 == 2
        Found 3 errors in 2 files (checked 10 source files)
        error: could not compile `ledger` due to 1 previous error
        npm error A complete log of this run can be found in: /tmp/a.log
            raise ValueError("bad amount given")
        测试失败
    """
    assert errors_in(output) == []


def has_rule(prompt, path):
    now = utc_now()
    turn = Entry(entry_id="a", title="", body=f"user: {prompt}", session="s", created_at=now, updated_at=now)
    return any(
        note.value and note.key in of_paths([path], "/code/shop") for note in file_notes.annotate([turn])
    )


@pytest.mark.parametrize(
    ("prompt", "path"),
    [
        ("never edit poetry.lock by hand", "poetry.lock"),
        ("no, don't touch vendor/", "vendor/lib/a.c"),
        ("You changed the Dockerfile again. Never edit it without asking.", "deploy/Dockerfile"),
        ("files in the migrations folder must stay as they are", "db/migrations/1.sql"),
        ("in @api/routes.py, always check the tenant first", "api/routes.py"),
        ("`*.sql` files must end with a newline", "db/a.sql"),
        ("/code/shop/dist/** is generated", "dist/app.js"),
        ("proto/out是生成的，别手改", "proto/out/a.py"),
        ("locales 目录以后不要直接改", "web/locales/zh.json"),
    ],
)
def test_a_rule_on_a_file_is_found(prompt, path):
    assert has_rule(prompt, path)


@pytest.mark.parametrize(
    "prompt",
    [
        "add a field to api/routes.py",
        "don't touch api/routes.py for now",
        "split api/routes.py in two but don't change any URL",
        "why must api/routes.py import the models?",
        "the helper is defined in api/routes.py but never called",
        "api/routes.py 先别动",
        "A reviewer wrote:\n> Never edit api/routes.py by hand.\n\nwhat do you think",
        "```\n# api/routes.py is generated\n```",
    ],
)
def test_an_order_of_the_day_or_a_pasted_text_is_no_rule(prompt):
    assert not has_rule(prompt, "api/routes.py")
