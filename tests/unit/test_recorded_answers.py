"""Which recorded answer a control gets, where like questions overlapped."""

from overdub.explorer.protocols.question import Question
from overdub.explorer.steady.aliases import Aliases
from overdub.explorer.steady.recorded_answers import RecordedAnswers
from overdub.explorer.steady.script import Span
from overdub.explorer.steady.store import Store
from overdub.explorer.steady.transcript import Answer, Transcript

ALL = Span(0, 100)


def question(text):
    verb, *values = text.encode().split()
    return Question(verb, tuple(values), text, writes=verb != b"get")


def server(*recorded):
    """Takes the connection and the text of each question. Its answer is its index."""
    transcript = Transcript(Store())
    for at, (connection, text) in enumerate(recorded):
        transcript.append(Answer(question(text), b"%d" % at, at, at, 0, connection))
    answers = RecordedAnswers(transcript, Aliases())
    return lambda text: (found := answers.take(question(text), 7, ALL, ALL)) and int(found.data)


def test_a_connection_keeps_to_its_recorded_one():
    ask = server(
        (1, "get ann"), (2, "get bob"), (1, "fetch"), (2, "fetch"),
        (1, "put key-11111111"), (2, "put key-22222222"),
    )  # fmt: skip
    assert [ask("get bob"), ask("fetch"), ask("put key-11111113")] == [1, 3, 5]


def test_ids_that_look_alike_do_not_outweigh_another_value():
    ask = server((1, "get visitor/1 id-11111111"), (2, "get visitor/2 id-22222222"))
    assert ask("get visitor/2 id-11111113") == 1


def test_a_read_of_another_name_has_no_answer():
    assert server((1, "get index.html"))("get large.html") is None


def test_a_signed_cookie_is_sent_back_whole():
    aliases = Aliases()
    aliases.learn(b"a=contents:1tA:signature1; Path=/", b"a=contents:1tB:signature2; Path=/")
    assert aliases.apply(b"a=contents:1tA:signature1") == b"a=contents:1tB:signature2"


def test_what_a_client_was_given_overrules_a_guess():
    clients = Aliases()
    upstreams = Aliases(clients)
    upstreams.learn(b"recorded-b", b"fresh-id-a")
    assert clients.apply(b"recorded-b") == b"recorded-b"
    clients.learn(b"recorded-a", b"fresh-id-a")
    assert upstreams.apply(b"recorded-a recorded-b") == b"fresh-id-a recorded-b"


def test_a_read_inherits_only_after_a_write():
    transcript = Transcript(Store())
    for at, text in enumerate(["begin", "sell item", "get item"] * 2):
        transcript.append(Answer(question(text), b"%d" % at, at, at, 0, at // 3))
    answers = RecordedAnswers(transcript, Aliases())
    texts = "begin", "get item", "sell item", "get item", "get item"
    found = [answers.inherit(question(text), Span(0, 2)) for text in texts]
    assert [one and one.data for one in found] == [b"0", None, b"1", b"2", None]
