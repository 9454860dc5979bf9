"""The name of a cursor or a savepoint is no part of a question, but what it stands for is."""

import pytest

from overdub.explorer.protocols.sql import Settings


def questions(script):
    settings, asked = Settings(), []
    for statement in script.encode().split(b"; "):
        asked.append(settings.question(statement, None))
        settings.ran(statement)
    return asked


@pytest.mark.parametrize(
    "script",
    [
        'DECLARE "{0}" NO SCROLL CURSOR FOR SELECT 1; FETCH FORWARD 9 FROM "{0}"; CLOSE "{0}"',
        "savepoint {0}; savepoint {1}; rollback to savepoint {1}; release {1}; release {0}",
    ],
)
def test_names_do_not_count(script):
    assert questions(script.format("a_1", "b_2")) == questions(script.format("c_77", "d"))


@pytest.mark.parametrize(
    "script",
    [
        "declare a cursor for select 1; declare b cursor for select 2; fetch 5 from {}",
        "savepoint a; savepoint b; rollback to {}",
        "savepoint a; savepoint b; release b; release {}",
        "savepoint a; commit; savepoint b; rollback to {}",
    ],
)
def test_what_they_stand_for_does(script):
    assert questions(script.format("a"))[-1] != questions(script.format("b"))[-1]
