const {randomBytes, randomUUID} = require('node:crypto');
const app = require('fastify')({logger: false});
const pool = require('mysql2/promise').createPool({
  host: '127.0.0.1', port: process.env.DATABASE_PORT, user: 'shop', database: 'shop', connectionLimit: 4,
});

const sessions = new Map();
let views = 0;

const refusal = statusCode => Object.assign(new Error('refused'), {statusCode});

async function one(db, missing, text, ...values) {
  const [[row]] = await db.execute(text, values);
  if (!row) throw refusal(missing);
  return row;
}

function userOf(request) {
  const user = sessions.get(request.headers.authorization?.replace('Bearer ', ''));
  if (!user) throw refusal(401);
  return user;
}

app.post('/login', async ({body}) => {
  await one(pool, 401, 'select 1 from users where name = ? and password = ?', body.user, body.password);
  const token = randomBytes(16).toString('hex');
  sessions.set(token, body.user);
  return {token, expires: new Date(Date.now() + 3600e3)};
});

app.get('/items/:id', async ({params}) => {
  const row = await one(pool, 404, 'select name, price, stock from items where id = ?', Number(params.id));
  return {...row, view: ++views, at: new Date()};
});

app.post('/orders', async request => {
  const user = userOf(request), {item, amount} = request.body;
  const id = randomUUID(), now = new Date();
  const db = await pool.getConnection();
  try {
    await db.beginTransaction();
    await db.query('update items set stock = stock - ? where id = ?', [amount, item]);
    const row = await one(db, 404, 'select price, stock from items where id = ?', item);
    await db.execute('insert into orders values (?, ?, ?, ?)', [id, user, row.price * amount, now]);
    await db.query('insert into audit values (?, ?, ?)', [item, amount, now]);
    await db.commit();
    console.error(`${now.toISOString()} order ${id} of ${user}`);
    return {id, total: row.price * amount, left: row.stock, at: now};
  } catch (error) {
    await db.rollback();
    throw error;
  } finally {
    db.release();
  }
});

app.get('/orders/:id', async request => {
  const user = userOf(request), {id} = request.params;
  const row = await one(pool, 404, 'select total, placed from orders where id = ? and buyer = ?', id, user);
  return {id, total: row.total, at: row.placed};
});

process.on('SIGTERM', () => app.close().then(() => pool.end()));
app.listen({host: '127.0.0.1', port: process.env.PORT});
