import threading
from itertools import count, islice

import pytest

from scenemill.io.prefetch import run_ahead


def test_results_keep_their_order_when_a_later_one_ends_first():
    second_done = threading.Event()

    def work(item):
        assert item or second_done.wait(30)
        second_done.set()
        return -item

    assert list(run_ahead(work, range(5), threads=2, ahead=2)) == [0, -1, -2, -3, -4]


def test_only_so_many_items_are_taken_early():
    items = count()
    assert list(islice(run_ahead(str, items, threads=2, ahead=3), 2)) == ["0", "1"]
    assert next(items) == 5


def test_a_failure_is_raised_in_its_place():
    results = run_ahead(int, ["1", "two", "3"], threads=2, ahead=2)
    assert next(results) == 1
    with pytest.raises(ValueError, match="two"):
        next(results)
