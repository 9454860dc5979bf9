package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

type object = map[string]any

var (
	pool     *pgxpool.Pool
	sessions sync.Map
	views    atomic.Int64
	denied   = errors.New("denied")
)

func handle(handler func(context.Context, *http.Request) (object, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer, err := handler(r.Context(), r)
		switch {
		case err == nil:
			w.Header().Set("Content-Type", "application/json")
			json.NewEncoder(w).Encode(answer)
		case errors.Is(err, denied):
			w.WriteHeader(http.StatusUnauthorized)
		case errors.Is(err, pgx.ErrNoRows):
			w.WriteHeader(http.StatusNotFound)
		default:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

func userOf(r *http.Request) (any, bool) {
	return sessions.Load(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

func login(ctx context.Context, r *http.Request) (object, error) {
	var body struct{ User, Password string }
	json.NewDecoder(r.Body).Decode(&body)
	row := pool.QueryRow(ctx, "select 1 from users where name = $1 and password = $2", body.User, body.Password)
	if row.Scan(new(int)) != nil {
		return nil, denied
	}
	secret := make([]byte, 16)
	rand.Read(secret)
	token := hex.EncodeToString(secret)
	sessions.Store(token, body.User)
	return object{"token": token, "expires": time.Now().Add(time.Hour)}, nil
}

func item(ctx context.Context, r *http.Request) (object, error) {
	id, _ := strconv.Atoi(chi.URLParam(r, "id"))
	var name string
	var price, stock int
	row := pool.QueryRow(ctx, "select name, price, stock from items where id = $1", id)
	if err := row.Scan(&name, &price, &stock); err != nil {
		return nil, err
	}
	return object{"name": name, "price": price, "stock": stock, "view": views.Add(1), "at": time.Now()}, nil
}

func place(ctx context.Context, r *http.Request) (object, error) {
	user, known := userOf(r)
	if !known {
		return nil, denied
	}
	var body struct{ Item, Amount int }
	json.NewDecoder(r.Body).Decode(&body)
	id, now := uuid.NewString(), time.Now()
	var price, left int
	err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		tx.Exec(ctx, "update items set stock = stock - $1 where id = $2", body.Amount, body.Item)
		tx.QueryRow(ctx, "select price, stock from items where id = $1", body.Item).Scan(&price, &left)
		batch := &pgx.Batch{}
		batch.Queue("insert into orders values ($1, $2, $3, $4)", id, user, price*body.Amount, now)
		batch.Queue("insert into audit values ($1, $2, $3)", body.Item, body.Amount, now)
		return tx.SendBatch(ctx, batch).Close()
	})
	log.Printf("order %s of %s", id, user)
	return object{"id": id, "total": price * body.Amount, "left": left, "at": now}, err
}

func order(ctx context.Context, r *http.Request) (object, error) {
	user, known := userOf(r)
	if !known {
		return nil, denied
	}
	id, total, placed := chi.URLParam(r, "id"), 0, time.Time{}
	row := pool.QueryRow(ctx, "select total, placed from orders where id = $1 and buyer = $2", id, user)
	err := row.Scan(&total, &placed)
	return object{"id": id, "total": total, "at": placed}, err
}

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	var err error
	pool, err = pgxpool.New(ctx, "postgres://shop@127.0.0.1:"+os.Getenv("DATABASE_PORT")+"/postgres?pool_max_conns=4")
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	routes := chi.NewRouter()
	routes.Post("/login", handle(login))
	routes.Get("/items/{id}", handle(item))
	routes.Post("/orders", handle(place))
	routes.Get("/orders/{id}", handle(order))
	server := &http.Server{Addr: "127.0.0.1:" + os.Getenv("PORT"), Handler: routes, ReadTimeout: time.Minute}
	go server.ListenAndServe()
	<-ctx.Done()
	server.Shutdown(context.Background())
}
