"""What steady replays keep of each exchange is the same from memory and from disk."""

import pytest

from overdub.explorer.protocols.exchange import Exchange
from overdub.explorer.protocols.question import Question
from overdub.explorer.steady import store
from overdub.explorer.steady.control_answers import Asking, ControlAnswers, askings
from overdub.explorer.steady.replies import CLOSED, Replies, Reply
from overdub.explorer.steady.store import Index, Sparse, Store, Stored


@pytest.fixture(params=[0, 5_000, store.ROOM])
def anywhere(request, monkeypatch):
    monkeypatch.setattr(store, "ROOM", request.param)
    return Store()


def test_lists_share_a_store(anywhere):
    one, other = Stored(anywhere, len), Sparse(anywhere, len, 100, b"")
    for number in range(100):
        one.append(b"x" * number)
        other[number] = one[number // 2] * (number % 3)
    assert list(one) == [b"x" * number for number in range(100)]
    assert list(other) == [b"x" * (number // 2 * (number % 3)) for number in range(100)]
    assert list(one.picked([3, 1])) == [b"xxx", b"x"]


def test_replies_keep_their_parts_in_order(anywhere):
    replies, parts = Replies(anywhere, 3), [Exchange(b"", b"%d" % at) for at in range(40)]
    for at, part in enumerate(parts):
        replies.add(2 * (at % 2), part)
    replies.end(2, CLOSED)
    assert list(replies) == [Reply(parts[::2]), Reply(), Reply(parts[1::2], CLOSED)]


def test_an_index_finds_places_in_order():
    index = Index(("key", number % 700) for number in range(2_000))
    assert list(index.find(("key", 5))) == [5, 705, 1405]
    assert not index.find(("key", 700))


def test_an_exchange_that_comes_back_keeps_what_it_has_asked(anywhere):
    get, put = Question("get", (), "get", writes=False), Question("put", (), "put")
    asked = askings(anywhere)
    for exchange in range(10):
        for question, answer in ((get, b"old"), (put, b"done"), (get, b"new")):
            asked.append(Asking("db", question, answer, exchange, len(asked), 2))
    answers = ControlAnswers(asked, "db")

    def in_each(question):
        return {(found := answers.take(question, [at])) and found.answer for at in range(10)}

    assert [in_each(get), in_each(get)] == [{b"old"}, {None}]
    assert answers.infer(get, 0, 9) == b"old"
    assert in_each(put) == {b"done"}
    assert answers.infer(get, 0, 9) is None
    assert answers.take(get, [0]).answer == b"new"
    assert [(one.exchange, one.answer) for one in answers.dropped()] == [
        (exchange, b"new") for exchange in range(1, 10)
    ]
