"""Seeded traffic for the store, and what a run of it gave, less ids and exact times."""

import json
import random
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from http.client import HTTPConnection

from harness import PATIENCE

from scenarios.framework import HOST, together

_MOST_CLIENTS, _ITEMS_EACH = 6, 7
_VOLATILE = ("date", "content-length")
_TABLES = {
    "users": "name varchar(40), password varchar(40)",
    "items": "id int primary key, name varchar(40), price int, stock int",
    "orders": "id varchar(40) primary key, buyer varchar(40), total int, placed {time}",
    "audit": "item int, amount int, noted {time}",
}


def fill(cursor, time_type):
    for name, columns in _TABLES.items():
        cursor.execute(f"drop table if exists {name}")
        cursor.execute(f"create table {name} ({columns.format(time=time_type)})")
    users = [(f"user{one}", f"sesame{one}") for one in range(_MOST_CLIENTS)]
    cursor.executemany("insert into users values (%s, %s)", users)
    items = [(one, f"item {one}", 100 + 13 * one) for one in range(_MOST_CLIENTS * _ITEMS_EACH)]
    cursor.executemany("insert into items values (%s, %s, %s, 1000)", items)


def contents(cursor):
    found = []
    for table in ("items", "orders", "audit"):
        cursor.execute(f"select * from {table}")
        rows = (row[table == "orders" :] for row in cursor.fetchall())
        timeless = ([_hours(v) if isinstance(v, datetime) else v for v in row] for row in rows)
        found += sorted(map(repr, timeless))
    return found


def visit(port, seed):
    """Return what the clients saw. Each has its own items, so that only `view` depends on order."""
    views = []
    clients = range(random.Random(seed).randint(3, _MOST_CLIENTS))
    seen = together(partial(_client, port, seed, views), clients)
    return [*seen.decode().splitlines(), f"views {sorted(views)}"]


def _client(port, seed, views, number):
    chance, seen, orders = random.Random(f"{seed} {number}"), [], []
    headers = {"Content-Type": "application/json"}

    def ask(path, body=None, shown=None):
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        response = connection.getresponse()
        data = response.read()
        answer = json.loads(data) if response.status == 200 else {}
        views.extend([answer["view"]] if "view" in answer else [])
        head = sorted(one for one in response.getheaders() if one[0].lower() not in _VOLATILE)
        seen.append(f"{shown or path} {response.status} {head} {_steady(answer)}\n")
        if chance.random() < 0.1:
            connection.close()
        return answer

    def look(at):
        ask(f"/items/{number * _ITEMS_EACH + at}")

    def buy():
        item = number * _ITEMS_EACH + chance.randrange(_ITEMS_EACH)
        orders.append(ask("/orders", {"item": item, "amount": chance.randint(1, 5)}).get("id"))

    def log_in(password=f"sesame{number}"):
        if token := ask("/login", {"user": f"user{number}", "password": password}).get("token"):
            headers["Authorization"] = f"Bearer {token}"

    steps = {
        lambda: look(chance.randrange(_ITEMS_EACH)): 8,
        buy: 4,
        lambda: ask(f"/orders/{chance.choice(orders)}", shown="/orders/*"): 4,
        lambda: look(1000): 1,
        log_in: 1,
        lambda: log_in("wrong"): 1,
    }
    with closing(HTTPConnection(HOST, port, timeout=PATIENCE)) as connection:
        if chance.random() < 0.3:
            ask("/orders/none")
        log_in()
        buy()
        look(3)
        for step in chance.choices(list(steps), list(steps.values()), k=chance.randint(4, 10)):
            step()
    return "".join(seen).encode()


def _steady(answer):
    kept = {name: value for name, value in answer.items() if name != "view"}
    kept |= {name: len(kept[name]) for name in kept.keys() & {"id", "token"}}
    times = kept.keys() & {"at", "expires"}
    return kept | {name: _hours(datetime.fromisoformat(kept[name])) for name in times}


def _hours(time):
    """From now."""
    return round((time.astimezone(UTC) - datetime.now(UTC)).total_seconds() / 3600)
