"""Requests while other threads change the bids and add items."""

import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from threading import Event

import pytest

import gemrec
from gemrec.stages.embed import read_vectors

HISTORY = ["P0001", "P0002"]
ALWAYS = {"lam": 1.0, "slot_offset": 50.0, "seed": 0, "pricing": "critical", "k": 1}
# The book moves between these, one whole `update` or one withdrawal at a time.
STATES = ({"P0050": 50.0, "P0100": 20.0}, {"P0050": 0.1, "P0100": 70.0}, {"P0100": 70.0})


@pytest.fixture(autouse=True)
def _quick_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def answers(model, bids):
    slot = model.recommend(HISTORY, bids, **ALWAYS)
    screen = model.screen(HISTORY, bids, 4, alpha=50, ad_cost=0.01)
    ads = tuple((placed.item_id, placed.price) for placed in screen if placed.business == "ad")
    return (slot.item_id, slot.price), ads


@pytest.mark.parametrize("requests", [60, pytest.param(1000, marks=pytest.mark.slow)])
def test_each_answer_is_that_of_one_state_of_the_book(tiny_run, requests):
    model, done = gemrec.load(tiny_run.served), Event()
    book = model.bid_book(STATES[0])
    slots, screens = zip(*(answers(model, state) for state in STATES), strict=True)

    def churn():
        changes = (book.update, STATES[1]), (book.pop, "P0050"), (book.update, STATES[0])
        for change, argument in cycle(changes):
            change(argument)
            if done.wait(1e-4):
                return

    with ThreadPoolExecutor(4) as pool:
        writer = pool.submit(churn)
        try:
            found = list(pool.map(lambda _: answers(model, book), range(requests)))
        finally:
            done.set()
        writer.result()
    assert len(set(found)) > 1
    assert all(slot in slots and screen in screens for slot, screen in found)


@pytest.mark.parametrize("items", [10, pytest.param(200, marks=pytest.mark.slow)])
def test_items_added_from_two_threads_are_all_kept_and_billed_right(tiny_run, items):
    model, vectors = gemrec.load(tiny_run.served), read_vectors(tiny_run.embedded)
    book, before = model.bid_book({"P0050": 2.0}), len(model.catalogue)

    def add(prefix):
        for number in range(items):
            model.add_items({f"{prefix}{number}": vectors[number % len(vectors)]})
            book[f"{prefix}{number}"] = 2.0

    def ask(_):
        slot = model.recommend(HISTORY, book, **ALWAYS | {"pricing": "first_price"})
        return slot.price, len(model.screen(HISTORY, book, 4))

    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(add, prefix) for prefix in "ab"]
        assert set(pool.map(ask, range(5 * items))) == {(2.0, 4)}
        assert [writer.result() for writer in writers] == [None, None]
    assert (len(model.catalogue), len(book)) == (before + 2 * items, 1 + 2 * items)
