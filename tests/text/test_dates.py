import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uams_hybrid.text.dates import Period, read_periods

ZONE = timezone(timedelta(hours=8))
NOW = datetime(2025, 8, 13, 1, 30, tzinfo=ZONE)  # a Wednesday, though still Tuesday in UTC


def describe(period: Period) -> str:
    """Write a period as "first..last" day, with its relation, and "?" when the year is a guess."""
    first, last = period.start.date(), period.end.date() - timedelta(1)
    text = str(first) if first == last else f"{first}..{last}"
    relation = "" if period.relation == "in" else f"{period.relation} "
    return relation + text + ("" if period.year_known else "?")


def read(question: str, now: datetime = NOW) -> str:
    return ", ".join(describe(period) for period in read_periods(question, now))


def table(rows: str) -> list[list[str]]:
    return [[cell.strip() for cell in row.split("|")] for row in rows.strip().splitlines()]


FIGURES = """
what broke on 2023-05-08? | 2023-05-08
2023/5/8 | 2023-05-08
2023.5.8的记录 | 2023-05-08
logs at 2023-05-08T10:00:00Z | 2023-05-08
backup-2023-05-08.tar | 2023-05-08
5/8/2023 | 2023-05-08
25/8/2023 | 2023-08-25
5/8/23 | 2023-05-08
8.5.2023 | 2023-05-08
the 2023-05 invoice | 2023-05-01..2023-05-31
05/2023 | 2023-05-01..2023-05-31
2023-05-08 to 2023-05-10 | 2023-05-08..2023-05-10
2023-05-08到2023-05-10 | 2023-05-08..2023-05-10
2023-05-08之前 | before 2023-05-08
since 2023-05-08 | after 2023-05-08
２０２３－０５－０８ | 2023-05-08
"""

ENGLISH = """
on 8 May, 2023 | 2023-05-08
May 8th 2023 | 2023-05-08
the 8th of May | 2025-05-08?
the first of May | 2025-05-01?
December 1,2023 | 2023-12-01
Sept. 3 | 2024-09-03?
8-May-2023 | 2023-05-08
May the 4th | 2025-05-04?
a year ago today | 2024-01-01..2024-12-31
on may 3 something broke | 2025-05-03?
May 3rd | 2025-05-03?
Feb 29 | 2024-02-29?
May 2023 | 2023-05-01..2023-05-31
march of 2023 | 2023-03-01..2023-03-31
June last year | 2024-06-01..2024-06-30
in May | 2025-05-01..2025-05-31?
what did we ship in may? | 2025-05-01..2025-05-31?
in August | 2025-08-01..2025-08-31?
the October outage | 2024-10-01..2024-10-31?
What did June say in April? | 2025-04-01..2025-04-30?
in 2023 | 2023-01-01..2023-12-31
the budget for 2024 | 2024-01-01..2024-12-31
summer 2022 | 2022-06-01..2022-08-31
the winter of 2023 | 2023-12-01..2024-02-29
during the summer | 2025-06-01..2025-08-31?
last summer | 2024-06-01..2024-08-31
last spring | 2025-03-01..2025-05-31
late summer 2022 | 2022-08-01..2022-08-31
early May | 2025-05-01..2025-05-10?
mid-May 2023 | 2023-05-11..2023-05-20
late February 2024 | 2024-02-21..2024-02-29
the end of last month | 2025-07-21..2025-07-31
early 2023 | 2023-01-01..2023-03-31
the second half of 2023 | 2023-07-01..2023-12-31
the first week of June | 2025-06-01..2025-06-07?
the last week of June 2023 | 2023-06-24..2023-06-30
Q3 | 2025-07-01..2025-09-30?
Q4 2023 | 2023-10-01..2023-12-31
2023Q1 | 2023-01-01..2023-03-31
H1 2024 | 2024-01-01..2024-06-30
the third quarter of 2023 | 2023-07-01..2023-09-30
between May and July | 2025-05-01..2025-07-31?
between July and October | 2025-07-01..2025-10-31?
between May and July 2023 | 2023-05-01..2023-07-31
from November to February 2024 | 2023-11-01..2024-02-29
from Nov to Feb | 2024-11-01..2025-02-28?
from 2021 to 2023 | 2021-01-01..2023-12-31
May 3-5 | 2025-05-03..2025-05-05?
May 3–5, 2023 | 2023-05-03..2023-05-05
3-5 May 2023 | 2023-05-03..2023-05-05
between 3 and 5 May | 2025-05-03..2025-05-05?
May 30 - June 2, 2023 | 2023-05-30..2023-06-02
May and July 2023 | 2023-05-01..2023-05-31, 2023-07-01..2023-07-31
on May 3 and 5 | 2025-05-03?, 2025-05-05?
on May 3 and 5 others | 2025-05-03?
from 8 May 2023 to 3 May 2023 | 2023-05-08, 2023-05-03
today | 2025-08-13
yesterday's deploy | 2025-08-12
the day before yesterday | 2025-08-11
last night | 2025-08-12
last week | 2025-08-04..2025-08-10
last weekend | 2025-08-09..2025-08-10
this month | 2025-08-01..2025-08-31
last quarter | 2025-04-01..2025-06-30
last year | 2024-01-01..2024-12-31
last Friday | 2025-08-08
last Monday | 2025-08-11
last Wednesday | 2025-08-06
this Friday | 2025-08-15
next Monday | 2025-08-18
last May | 2025-05-01..2025-05-31
last August | 2024-08-01..2024-08-31
3 days ago | 2025-08-10
two weeks ago | 2025-07-28..2025-08-03
a month ago | 2025-07-01..2025-07-31
a few days ago | 2025-08-08..2025-08-12
past two weeks | 2025-07-30..2025-08-13
in the last month | 2025-07-13..2025-08-13
last 24 hours | 2025-08-12..2025-08-13
Christmas | 2024-12-25?
New Year’s Eve 2022 | 2022-12-31
last Christmas | 2024-12-25
before May 2023 | before 2023-05-01..2023-05-31
since June | after 2025-06-01..2025-06-30?
prior to the end of June | before 2025-06-21..2025-06-30?
after May 3 but before last week | after 2025-05-03?, before 2025-08-04..2025-08-10
"""

CHINESE = """
2025年1月 | 2025-01-01..2025-01-31
2025 年 1 月 5 日 | 2025-01-05
二〇二四年十月一日 | 2024-10-01
24年3月 | 2024-03-01..2024-03-31
2023年 | 2023-01-01..2023-12-31
6月 | 2025-06-01..2025-06-30?
我在六月份去了哪里 | 2025-06-01..2025-06-30?
十一月 | 2024-11-01..2024-11-30?
十二月三日 | 2024-12-03?
五月二十一号 | 2025-05-21?
3月5号 | 2025-03-05?
3月5的会议 | 2025-03-05?
3月5个人离职 | 2025-03-01..2025-03-31?
1月到3月 | 2025-01-01..2025-03-31?
3-5月 | 2025-03-01..2025-05-31?
2025年3月至5月 | 2025-03-01..2025-05-31
2024年11月到2月 | 2024-11-01..2025-02-28
2021到2023年 | 2021-01-01..2023-12-31
3月5日至8日 | 2025-03-05..2025-03-08?
3月5-8日 | 2025-03-05..2025-03-08?
3月28日至2日 | 2025-03-28..2025-04-02?
3月和5月之间 | 2025-03-01..2025-05-31?
4月2日、7日和9日 | 2025-04-02?, 2025-04-07?, 2025-04-09?
2024年1月和3月 | 2024-01-01..2024-01-31, 2024-03-01..2024-03-31
5月上旬 | 2025-05-01..2025-05-10?
5月中旬 | 2025-05-11..2025-05-20?
二月下旬 | 2025-02-21..2025-02-28?
5月上旬和中下旬 | 2025-05-01..2025-05-10?, 2025-05-11..2025-05-31?
5月初 | 2025-05-01..2025-05-10?
5月月底 | 2025-05-21..2025-05-31?
5月初次见面 | 2025-05-01..2025-05-31?
6月第一周 | 2025-06-01..2025-06-07?
月初 | 2025-08-01..2025-08-10
年初 | 2025-01-01..2025-03-31?
年底 | 2024-10-01..2024-12-31?
去年底 | 2024-10-01..2024-12-31
2023年年初 | 2023-01-01..2023-03-31
上半年 | 2025-01-01..2025-06-30?
去年下半年 | 2024-07-01..2024-12-31
第三季度 | 2025-07-01..2025-09-30?
2024年Q2 | 2024-04-01..2024-06-30
Q2的目标 | 2025-04-01..2025-06-30?
上季度 | 2025-04-01..2025-06-30
春天 | 2025-03-01..2025-05-31?
去年的夏天 | 2024-06-01..2024-08-31
今天 | 2025-08-13
昨天 | 2025-08-12
前天 | 2025-08-11
大前天 | 2025-08-10
上周 | 2025-08-04..2025-08-10
上上周 | 2025-07-28..2025-08-03
上周五 | 2025-08-08
上个星期天 | 2025-08-10
上周一到周三 | 2025-08-04..2025-08-06
上周一共花了多少 | 2025-08-04..2025-08-10
上周末 | 2025-08-09..2025-08-10
上个月 | 2025-07-01..2025-07-31
上个月5号 | 2025-07-05
上月底 | 2025-07-21..2025-07-31
去年 | 2024-01-01..2024-12-31
去年6月 | 2024-06-01..2024-06-30
三天前 | 2025-08-10
两个月前 | 2025-06-01..2025-06-30
半年前 | 2025-02-01..2025-02-28
前几天 | 2025-08-08..2025-08-12
最近一周 | 2025-08-06..2025-08-13
过去3个月 | 2025-05-13..2025-08-13
五一 | 2025-05-01..2025-05-05?
双11 | 2024-11-11?
近7日 | 2025-08-06..2025-08-13
元旦 | 2025-01-01?
去年国庆 | 2024-10-01..2024-10-07
6月之前 | before 2025-06-01..2025-06-30?
3月以来 | after 2025-03-01..2025-03-31?
5月3日后 | after 2025-05-03?
5月3日前后 | 2025-05-03?
昨天后端改了什么 | 2025-08-12
上周后半段 | 2025-08-04..2025-08-10
上个月前三天 | 2025-07-01..2025-07-31
2024年前5个月 | 2024-01-01..2024-12-31
6月前一定要完成 | before 2025-06-01..2025-06-30?
去年的今天 | 2024-08-13
上週五 | 2025-08-08
兩個禮拜前 | 2025-07-28..2025-08-03
３月５號之後 | after 2025-03-05?
聖誕節 | 2024-12-25?
上周的deploy and the one in May | 2025-08-04..2025-08-10, 2025-05-01..2025-05-31?
"""

NO_DATES = """
how do we store money
May I deploy now?
this may fail
users who are logged in may see it
step 3 may fail
they march on the capital
we march 5 miles
What does June like?
a gift from April
April and June are sisters
in June's opinion
what changed after June left
v2.3.1
version 2024.1.5
port 2023
ports 2000-2010
RFC 2024
CVE-2023-11
a limit of 2048
it ends in 2000 ms
1/2
10.0.0.1
10.10.2020.1
beans in Spring Boot
in the fall of Rome
the h1 tag
the Q4_K_M model
the last week of the project
the last day
the last Monday in a month
for 3 days
deploys on Friday
3个月
三个月的试用期
每月初对账
一月一次
统一月报格式
目前天气怎么样
版本周期
线上周报
当今年轻人
工作了25年
3号线
每周五发布
农历五月初五
十几年前
一个半月前
forty five days ago
half a year ago
"""

IMPOSSIBLE = """
February 30
31 April 2023
29 February 2023
in 2023-02-30
2023-13-01
13/13/2023
2月30日
2023年2月29日
2025年13月
十三月
13月初
第五季度
"""


@pytest.mark.parametrize("rows", [FIGURES, ENGLISH, CHINESE], ids=["figures", "English", "Chinese"])
def test_reads_the_days_that_are_named(rows):
    expected = [tuple(row) for row in table(rows)]
    assert [(question, read(question)) for question, _ in expected] == expected


def test_finds_no_date_where_there_is_none():
    questions = ["", *NO_DATES.strip().splitlines(), *IMPOSSIBLE.strip().splitlines()]
    assert list(filter(read, questions)) == []


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("İ asked on 8 May, 2023, twice", ["8 May, 2023"]),
        ("anything since June?", ["since June"]),
        ("between May and July we moved", ["between May and July"]),
        ("请问２０２５年３月至５月的账单", ["２０２５年３月至５月"]),
        ("6月之前的事", ["6月之前"]),
        ("昨天后端改了什么", ["昨天"]),
        ("4月2日和9日", ["4月2日", "9日"]),
    ],
)
def test_span_covers_the_words_of_the_date(question, words):
    assert [question[slice(*period.span)] for period in read_periods(question, NOW)] == words


def test_days_run_from_midnight_in_the_zone_of_now():
    [period] = read_periods("today", NOW)
    assert (period.start, period.end) == (
        datetime(2025, 8, 13, tzinfo=ZONE),
        datetime(2025, 8, 14, tzinfo=ZONE),
    )
    assert read("today", NOW.astimezone(UTC)) == "2025-08-12"


@pytest.mark.parametrize(
    ("question", "today", "expected"),
    [
        ("last month", date(2025, 1, 31), "2024-12-01..2024-12-31"),
        ("past month", date(2025, 3, 31), "2025-02-28..2025-03-31"),
        ("this winter", date(2025, 1, 10), "2024-12-01..2025-02-28"),
        ("今年冬天", date(2025, 1, 10), "2024-12-01..2025-02-28"),
        ("上周", date(2025, 1, 5), "2024-12-23..2024-12-29"),
    ],
)
def test_relative_dates_cross_the_ends_of_months_and_years(question, today, expected):
    assert read(question, NOW.replace(today.year, today.month, today.day)) == expected


@pytest.mark.parametrize(
    ("question", "year", "expected"),
    [
        ("6月之前", 2021, "before 2021-06-01..2021-06-30?"),
        ("in February", 2024, "2024-02-01..2024-02-29?"),
        ("Feb 28", 2024, "2024-02-28?"),
        ("Feb 29", 2020, "2020-02-29?"),
        ("冬天", 2019, "2019-12-01..2020-02-29?"),
        ("Feb 29", 2023, None),
        ("in December", 9999, None),
        ("in May", 0, None),
    ],
)
def test_a_period_can_be_tried_in_another_year(question, year, expected):
    [period] = read_periods(question, NOW)
    moved = period.in_year(year)
    assert (moved and describe(moved)) == expected


def test_a_question_with_no_date_loads_no_grammar():
    script = (
        "import datetime, sys; from uams_hybrid.text.dates import read_periods; "
        "read_periods('is this the last \\u65e5\\u5fd7 in a/b?', datetime.datetime.now(datetime.UTC)); "
        "print([name for name in sys.modules if name.startswith('uams_hybrid.text.dates.')])"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert loaded.stdout.strip() == "['uams_hybrid.text.dates.periods']"


PIECES = (
    "May|feb|29|31|0|3|999|2024|9999|-|/|.|,| | | |the|of|in|to|and|between|since|last|next|past|week|years|"
    "ago|Q|first|late|winter|Friday|Christmas|"
    "年|月|日|号|十|三|〇|到|、|上|周|个|前|底|第|季度|最近|去年|国庆|冬天|²|٣"
)
QUESTIONS = st.text() | st.lists(st.sampled_from(PIECES.split("|")), max_size=12).flatmap(
    lambda pieces: st.sampled_from(["".join(pieces), " ".join(pieces)])
)
MOMENTS = st.datetimes(timezones=st.sampled_from([UTC, ZONE]))


@settings(max_examples=400, deadline=None)
@given(QUESTIONS, MOMENTS)
@pytest.mark.slow
def test_any_text_at_any_time_gives_sound_periods(question, now):
    reached = 0
    for period in read_periods(question, now):
        assert period.start < period.end
        assert period.start.tzinfo is now.tzinfo
        assert period.year_known or period.start <= now
        assert reached <= period.span[0] < period.span[1] <= len(question)
        reached = period.span[1]
