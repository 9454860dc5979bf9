import itertools
import logging
import os
import secrets
import uuid
from datetime import UTC, datetime, timedelta

import asyncpg
from aiohttp import web

POOL = web.AppKey("pool", asyncpg.Pool)
routes, sessions, views = web.RouteTableDef(), {}, itertools.count(1)


def user_of(request):
    if user := sessions.get(request.headers.get("Authorization", "").removeprefix("Bearer ")):
        return user
    raise web.HTTPUnauthorized


async def one(db, text, *values, missing=web.HTTPNotFound):
    if row := await db.fetchrow(text, *values):
        return row
    raise missing


@routes.post("/login")
async def login(request):
    body, text = await request.json(), "select 1 from users where name = $1 and password = $2"
    await one(request.app[POOL], text, body["user"], body["password"], missing=web.HTTPUnauthorized)
    sessions[token := secrets.token_hex(16)] = body["user"]
    expires = datetime.now(UTC) + timedelta(hours=1)
    return web.json_response({"token": token, "expires": expires.isoformat()})


@routes.get("/items/{id}")
async def item(request):
    number = int(request.match_info["id"])
    row = await one(request.app[POOL], "select name, price, stock from items where id = $1", number)
    return web.json_response({**row, "view": next(views), "at": datetime.now(UTC).isoformat()})


@routes.post("/orders")
async def place(request):
    user, body = user_of(request), await request.json()
    item, amount, key, now = body["item"], body["amount"], str(uuid.uuid4()), datetime.now(UTC)
    async with request.app[POOL].acquire() as db, db.transaction():
        await db.execute("update items set stock = stock - $1 where id = $2", amount, item)
        price, left = await one(db, "select price, stock from items where id = $1", item)
        total = price * amount
        await db.execute("insert into orders values ($1, $2, $3, $4)", key, user, total, now)
        await db.execute("insert into audit values ($1, $2, $3)", item, amount, now)
    logging.warning("order %s of %s", key, user)
    return web.json_response({"id": key, "total": total, "left": left, "at": now.isoformat()})


@routes.get("/orders/{id}")
async def order(request):
    user, key = user_of(request), request.match_info["id"]
    text = "select total, placed from orders where id = $1 and buyer = $2"
    total, placed = await one(request.app[POOL], text, key, user)
    return web.json_response({"id": key, "total": total, "at": placed.isoformat()})


async def database(app):
    url = f"postgres://shop@127.0.0.1:{os.environ['DATABASE_PORT']}/postgres"
    async with asyncpg.create_pool(url, min_size=1, max_size=4) as app[POOL]:
        yield


logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(message)s")
app = web.Application()
app.add_routes(routes)
app.cleanup_ctx.append(database)
web.run_app(app, host="127.0.0.1", port=int(os.environ["PORT"]), print=None)
