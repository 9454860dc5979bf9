"""A secret is found however it is escaped, and its stand-in is escaped alike."""

import html
import json
from urllib.parse import quote, quote_plus

import pytest

from overdub.explorer.scrub.finder import Finder
from overdub.explorer.scrub.stand_ins import stand_ins

ESCAPES = {
    "latin-1": lambda text: text.encode("latin-1", "backslashreplace"),
    "url": lambda text: quote(text, safe="").encode(),
    "form": lambda text: quote_plus(text, safe="@!*^").encode(),
    "lower": lambda text: quote(text, safe="!*^").replace("%2F", "%2f").encode(),
    "twice": lambda text: quote(quote(text, safe="")).encode(),
    "json": lambda text: json.dumps(text).replace("/", "\\/").encode(),
    "go": lambda text: json.dumps(text, ensure_ascii=False).replace("&", "\\u0026").encode(),
    "html": lambda text: html.escape(text).encode(),
    "php": lambda text: html.escape(text).replace("&#x27;", "&#039;").encode(),
    "repr": lambda text: repr(text.encode()).encode(),
    "sql": lambda text: text.replace("'", "''").encode(),
}


@pytest.mark.parametrize("escape", ESCAPES.values(), ids=ESCAPES)
@pytest.mark.parametrize("secret", ["p@ss/w0rd&<'é'> x!", 'a%b&c\\d"', "пароль/1", "größe"])
def test_stand_in_is_spelled_as_the_secret_was(secret, escape):
    drawn = stand_ins([secret])
    finder = Finder({secret: 1}, drawn)
    assert finder.replaced(b"<%s>" % escape(secret)) == b"<%s>" % escape(drawn[secret])


def test_part_of_a_secret_is_no_hit():
    assert not Finder({"pass/word": 1}, {"pass/word": "abcd/efgh"}).hits(b"pass%2Fwork pass word")
