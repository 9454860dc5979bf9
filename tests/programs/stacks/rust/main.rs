use std::collections::HashMap;
use std::env;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use chrono::{DateTime, Duration, Utc};
use deadpool_postgres::{Manager, Pool};
use serde_json::{json, Value};
use tokio::signal::unix::{signal, SignalKind};
use uuid::Uuid;

struct Store {
    pool: Pool,
    sessions: Mutex<HashMap<String, String>>,
    views: AtomicU64,
}

type Shared = State<Arc<Store>>;
type Answer = Result<Json<Value>, StatusCode>;

fn failed(error: impl std::fmt::Display) -> StatusCode {
    eprintln!("{error}");
    StatusCode::INTERNAL_SERVER_ERROR
}

fn user_of(store: &Store, headers: &HeaderMap) -> Result<String, StatusCode> {
    let token = headers.get("authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    token.and_then(|token| store.sessions.lock().unwrap().get(token).cloned()).ok_or(StatusCode::UNAUTHORIZED)
}

async fn login(State(store): Shared, Json(body): Json<Value>) -> Answer {
    let (user, password) = (body["user"].as_str().unwrap_or(""), body["password"].as_str());
    let db = store.pool.get().await.map_err(failed)?;
    let found = db.query_opt("select 1 from users where name = $1 and password = $2", &[&user, &password]).await;
    found.map_err(failed)?.ok_or(StatusCode::UNAUTHORIZED)?;
    let token = Uuid::new_v4().simple().to_string();
    store.sessions.lock().unwrap().insert(token.clone(), user.into());
    Ok(Json(json!({"token": token, "expires": Utc::now() + Duration::hours(1)})))
}

async fn item(State(store): Shared, Path(id): Path<i32>) -> Answer {
    let db = store.pool.get().await.map_err(failed)?;
    let select = db.prepare_cached("select name, price, stock from items where id = $1").await.map_err(failed)?;
    let row = db.query_opt(&select, &[&id]).await.map_err(failed)?.ok_or(StatusCode::NOT_FOUND)?;
    let (name, price, stock): (&str, i32, i32) = (row.get(0), row.get(1), row.get(2));
    let view = store.views.fetch_add(1, Ordering::Relaxed) + 1;
    Ok(Json(json!({"name": name, "price": price, "stock": stock, "view": view, "at": Utc::now()})))
}

async fn place(State(store): Shared, headers: HeaderMap, Json(body): Json<Value>) -> Answer {
    let user = user_of(&store, &headers)?;
    let [item, amount] = ["item", "amount"].map(|name| body[name].as_i64().unwrap_or(0) as i32);
    let (id, now) = (Uuid::new_v4().to_string(), Utc::now());
    let mut db = store.pool.get().await.map_err(failed)?;
    let tx = db.transaction().await.map_err(failed)?;
    tx.execute("update items set stock = stock - $1 where id = $2", &[&amount, &item]).await.map_err(failed)?;
    let row = tx.query_one("select price, stock from items where id = $1", &[&item]).await.map_err(failed)?;
    let total = row.get::<_, i32>(0) * amount;
    tx.execute("insert into orders values ($1, $2, $3, $4)", &[&id, &user, &total, &now]).await.map_err(failed)?;
    tx.execute("insert into audit values ($1, $2, $3)", &[&item, &amount, &now]).await.map_err(failed)?;
    tx.commit().await.map_err(failed)?;
    eprintln!("{now} order {id} of {user}");
    Ok(Json(json!({"id": id, "total": total, "left": row.get::<_, i32>(1), "at": now})))
}

async fn order(State(store): Shared, headers: HeaderMap, Path(id): Path<String>) -> Answer {
    let user = user_of(&store, &headers)?;
    let db = store.pool.get().await.map_err(failed)?;
    let found = db.query_opt("select total, placed from orders where id = $1 and buyer = $2", &[&id, &user]).await;
    let row = found.map_err(failed)?.ok_or(StatusCode::NOT_FOUND)?;
    Ok(Json(json!({"id": id, "total": row.get::<_, i32>(0), "at": row.get::<_, DateTime<Utc>>(1)})))
}

async fn serve() {
    let url = format!("postgres://shop@127.0.0.1:{}/postgres", env::var("DATABASE_PORT").unwrap());
    let pool = Pool::builder(Manager::new(url.parse().unwrap(), tokio_postgres::NoTls)).max_size(4).build().unwrap();
    let store = Store { pool, sessions: Mutex::default(), views: AtomicU64::new(0) };
    let routes = Router::new()
        .route("/login", post(login))
        .route("/items/{id}", get(item))
        .route("/orders", post(place))
        .route("/orders/{id}", get(order))
        .with_state(Arc::new(store));
    let mut term = signal(SignalKind::terminate()).unwrap();
    let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{}", env::var("PORT").unwrap())).await.unwrap();
    axum::serve(listener, routes).with_graceful_shutdown(async move { term.recv().await.unwrap() }).await.unwrap();
}

fn main() {
    tokio::runtime::Runtime::new().unwrap().block_on(serve());
}
