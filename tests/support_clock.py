"""A memory whose time the test sets. It starts at the `START` of the test's module."""

from datetime import timedelta

import pytest

from uams_hybrid import Memory


class Clock:
    def __init__(self, start):
        self._start = start
        self.day = 0

    def __call__(self):
        return self._start + timedelta(days=self.day)

    def advance(self, **span):
        self._start += timedelta(**span)


@pytest.fixture
def clock(request):
    return Clock(request.module.START)


@pytest.fixture
def memory(root, clock):
    with Memory.open(root, identity="claude", clock=clock) as opened:
        yield opened
