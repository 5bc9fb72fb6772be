"""Whether a later statement updates an earlier one."""

import random

import pytest

from uams_hybrid.conflicts.near_misses import is_near_miss
from uams_hybrid.conflicts.suspects import may_update
from uams_hybrid.conflicts.updates import is_update

UPDATES = [
    ("fyi the preview site is on port 7001", "we moved the preview site to 7002 btw"),
    ("The gateway timeout is 5 seconds.", "网关经常超时，把超时改成 20 秒"),
    ("The upload timeout is 5 seconds.", "已把 `src/upload.py` 里的 `TIMEOUT` 从 5 改为 20。"),
    ("The project's database is Cassandra.", "We finished migrating from Cassandra to Spanner."),
    ("My favourite editor is Nano.", "I switched to Kakoune as my editor."),
    ("let's go with Sidekiq for the mail jobs", "Jobs now run on GoodJob, and Sidekiq is removed."),
    ("let's go with Sidekiq for the mail jobs", "Sidekiq 不要了，改用 GoodJob"),
    ("we'll use Memcached for the price cache", "Memcached 缓存不要了，直接查库"),
    ("Install packages with yarn.", "We switched to pnpm."),
    ("I signed up for a swimming challenge of 20 laps a week.", "I raised my swimming challenge to 30 laps."),
    ("The grant deadline is 4 June.", "I just heard the deadline was extended to June 18, what should I do?"),
    ("Always start test helper names with 'mk_'.", "From now on, please start test helper names with 'h_'."),
    ("Start class names with 'c_' and constant names with 'k_'.", "For constants, use the prefix 'q_'."),
    ("I live in Porto.", "I moved to Ghent."),
    ("用户住在苏州。", "用户搬到了厦门。"),
    ("例会在每周二上午。", "例会改到周五了。"),
    ("The site is hosted on Netlify.", "We replaced Netlify with a plain VPS."),
    ("We lint with flake8.", "Use ruff instead of flake8."),
    ("We use Sentry for errors.", "We no longer use Sentry."),
    ("We use Sentry for errors.", "we don't use Sentry anymore"),
    ("The worker runs Ruby 3.1.", "Upgraded to Ruby 3.3."),
    ("The log level is info.", "I changed the log level to debug."),
    ("The proxy listens on port 81.", "The proxy listens on port 82."),
    ("Tracing is enabled.", "Tracing is disabled."),
    ("Staging moved from 7001 to 7002.", "Staging moved to 7003."),
    ("the redis port is 6380", "actually redis is on 6381"),
    ("The API runs on port 8000.", "FYI the API port changed, it's 8001 now"),
    ("We use MySQL.", "We moved off MySQL last week."),
    ("The cache is Redis.", "Redis is gone, we query the DB directly."),
    ("My manager is Dana.", "Priya is my manager now."),
    ("My manager is Dana.", "My new manager is Priya."),
    ("The release is on Friday.", "We pushed the release to Monday."),
    ("The default branch is master.", "I renamed master to main."),
    ("The timeout is 10 seconds.", "make the timeout 30s"),
    ("The frontend is in Vue.", "We rewrote the frontend in React."),
    ("用 Celery 做后台任务", "别用 Celery 了"),
    ("我在字节上班", "我跳槽去了美团"),
    ("周会是周一上午十点", "周会以后改周三"),
]
OTHERS = [
    ("Staging is on port 7001.", "We moved production to 7002."),
    ("Staging is on port 7001.", "Should we move staging to 7002?"),
    ("Staging is on port 7001.", "Don't move staging to 7002."),
    ("Staging is on port 7001.", "If we moved staging to 7002, the proxy would break."),
    ("Staging is on port 7001.", "We moved staging to 7001."),
    ("Staging is on port 7001.", "We moved staging to Frankfurt."),
    ("Staging moved from 7001 to 7002.", "Staging is on port 7002."),
    ("My favourite editor is Nano.", "My sister switched to Emacs as her editor."),
    ("My favourite editor is Nano.", "Priya switched to Kakoune as her editor."),
    ("The read timeout is 5 s.", "I raised the idle timeout to 60 s."),
    ("读取超时是 5 秒。", "把连接超时改成 20 秒"),
    ("The billing database is Cassandra.", "The search team migrated from Cassandra to Spanner."),
    ("Rate limits are kept in Redis.", "Removed Redis from the session store."),
    ("Memcached 缓存不要了", "已删除 Memcached 缓存"),
    ("We migrated from Cassandra to Spanner.", "The move from Cassandra to Spanner went well."),
    ("The database is Postgres.", "这次先改用 sqlite 跑一下"),
    ("Start function names with 'f_'.", "Start function argument names with 'a_'."),
    ("Start method names with 'm_'.", "End method names with '_x'."),
    ("Start method names with 'm_'.", "Start variable names with 'v_'."),
    ("The API supports JSON.", "The API now supports YAML."),
    ("`setup.py` reads the version from Git.", "Updated `setup.py` to handle missing tags."),
    ("I added 4 parser tests.", "I added 6 parser tests."),
    ("我住在苏州。", "我妹妹搬到了厦门。"),
    ("the redis port is 6380", "the postgres port is 5433 now"),
    ("The cache is Redis.", "stop Redis and run the tests again"),
    ("We use Celery for jobs.", "Removed an unused Celery import."),
    ("The default branch is master.", "I pushed the fix to main."),
    ("I live in Porto.", "I moved the config to Vault."),
    ("The database is Postgres.", "Moved the database config to settings.py."),
    ("Start function names with 'f_'.", "I now want you to name them starting with 'o_' instead."),
]


@pytest.mark.parametrize(("earlier", "later"), UPDATES)
def test_an_update_is_noticed(earlier, later):
    assert is_update(later, earlier)


@pytest.mark.parametrize(("earlier", "later"), OTHERS)
def test_what_is_about_something_else_or_changes_nothing_is_no_update(earlier, later):
    assert not is_update(later, earlier)


@pytest.mark.parametrize(
    ("later", "counts"),
    [
        ("I moved staging to 7002.", True),
        ("已把 staging 改到 7002。", True),
        ("Move staging to 7002", False),
        ("I'll move staging to 7002.", False),
        ("Staging is on port 7002.", False),
    ],
)
def test_of_an_agent_only_a_change_that_was_made_counts(later, counts):
    assert is_update(later, "Staging is on port 7001.", reported=True) is counts


def test_any_text_gets_an_answer():
    pieces = "moved from to → replaced with by removed now instead of went I my sister's is not anymore"
    others = "` ' , ? . : _a b_ 80 9 s MySQL SQLite port 把 从 改成 改 到 不要了 现在 了 的 我 İ \ud800"
    words = [*pieces.split(), *others.split(), "up to", "no longer"]
    chance = random.Random(0)
    for _ in range(600):
        a, b = (" ".join(chance.choices(words, k=chance.randrange(8))) for _ in "ab")
        assert not is_update(a, b) or may_update(a, b)
        assert not is_near_miss(a, a, b)
