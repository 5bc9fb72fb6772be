"""The loop that all imports share."""

from contextlib import contextmanager

import pytest

from uams_hybrid.errors import InvalidInputError, StorageError
from uams_hybrid.imports.loop import store_in_batches, try_each


def test_only_the_named_errors_let_the_rest_go_on():
    def take(error):
        if error:
            raise error

    bad, failures = InvalidInputError("torn"), []
    assert try_each([None, bad, None], take, lambda _, error: failures.append(error)) == 2
    assert failures == [bad]
    with pytest.raises(StorageError):
        try_each([StorageError("full")], take, lambda *_: None, catching=(InvalidInputError,))


def test_the_lock_is_released_between_batches_and_no_item_is_cut():
    steps = []

    @contextmanager
    def lock():
        steps.append("lock")
        yield
        steps.append("release")

    def progress(task, done, total):
        steps.append((done, total))

    store_in_batches(["ab", "cd", "e"], steps.append, lock, progress, size_of=len, batch_size=3)
    assert steps == [(0, 5), "lock", ["ab", "cd"], "release", (4, 5), "lock", ["e"], "release"]
