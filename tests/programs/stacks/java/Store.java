import com.google.gson.Gson;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import com.zaxxer.hikari.HikariDataSource;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.security.SecureRandom;
import java.sql.*;
import java.time.*;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;

public class Store {
    static class Body { String user, password; int item, amount; }

    static class Refusal extends RuntimeException {
        final int status;

        Refusal(int status) { this.status = status; }
    }

    interface Handler { Map<String, Object> answer(HttpExchange request) throws IOException, SQLException; }

    static final Gson json = new Gson();
    static final HikariDataSource pool = new HikariDataSource();
    static final SecureRandom random = new SecureRandom();
    static final Map<String, String> sessions = new ConcurrentHashMap<>();
    static final AtomicLong views = new AtomicLong();

    static PreparedStatement sql(Connection db, String text, Object... values) throws SQLException {
        var statement = db.prepareStatement(text);
        for (int i = 0; i < values.length; i++) statement.setObject(i + 1, values[i]);
        return statement;
    }

    static ResultSet row(Connection db, String text, Object... values) throws SQLException {
        var rows = sql(db, text, values).executeQuery();
        if (!rows.next()) throw new Refusal(404);
        return rows;
    }

    static void route(HttpServer server, String path, Handler handler) {
        server.createContext(path, request -> {
            int status = 200;
            Map<String, Object> fields = Map.of();
            try {
                fields = handler.answer(request);
            } catch (Refusal refusal) {
                status = refusal.status;
            } catch (SQLException error) {
                status = 500;
            }
            var body = json.toJson(new TreeMap<>(fields)).getBytes();
            request.getResponseHeaders().set("Content-Type", "application/json");
            request.sendResponseHeaders(status, body.length);
            try (request) { request.getResponseBody().write(body); }
        });
    }

    static Body bodyOf(HttpExchange request) throws IOException {
        return json.fromJson(new String(request.getRequestBody().readAllBytes()), Body.class);
    }

    static String idOf(HttpExchange request) {
        return request.getRequestURI().getPath().split("/")[2];
    }

    static String userOf(HttpExchange request) {
        var header = String.valueOf(request.getRequestHeaders().getFirst("Authorization"));
        var user = sessions.get(header.replace("Bearer ", ""));
        if (user == null) throw new Refusal(401);
        return user;
    }

    static Map<String, Object> login(HttpExchange request) throws IOException, SQLException {
        var body = bodyOf(request);
        try (var db = pool.getConnection()) {
            var found = sql(db, "select 1 from users where name = ? and password = ?", body.user, body.password);
            if (!found.executeQuery().next()) throw new Refusal(401);
        }
        var secret = new byte[16];
        random.nextBytes(secret);
        var token = HexFormat.of().formatHex(secret);
        sessions.put(token, body.user);
        return Map.of("token", token, "expires", Instant.now().plusSeconds(3600).toString());
    }

    static Map<String, Object> item(HttpExchange request) throws IOException, SQLException {
        int id = Integer.parseInt(idOf(request));
        try (var db = pool.getConnection()) {
            var row = row(db, "select name, price, stock from items where id = ?", id);
            return Map.of("name", row.getString(1), "price", row.getInt(2), "stock", row.getInt(3),
                "view", views.incrementAndGet(), "at", Instant.now().toString());
        }
    }

    static Map<String, Object> place(HttpExchange request) throws IOException, SQLException {
        var user = userOf(request);
        var body = bodyOf(request);
        var id = UUID.randomUUID().toString();
        var now = OffsetDateTime.now(ZoneOffset.UTC);
        try (var db = pool.getConnection()) {
            db.setAutoCommit(false);
            sql(db, "update items set stock = stock - ? where id = ?", body.amount, body.item).execute();
            var row = row(db, "select price, stock from items where id = ?", body.item);
            int total = row.getInt(1) * body.amount;
            sql(db, "insert into orders values (?, ?, ?, ?)", id, user, total, now).execute();
            sql(db, "insert into audit values (?, ?, ?)", body.item, body.amount, now).execute();
            db.commit();
            System.err.println(now + " order " + id + " of " + user);
            return Map.of("id", id, "total", total, "left", row.getInt(2), "at", now.toString());
        }
    }

    static Map<String, Object> order(HttpExchange request) throws IOException, SQLException {
        String user = userOf(request), id = idOf(request);
        try (var db = pool.getConnection()) {
            var row = row(db, "select total, placed from orders where id = ? and buyer = ?", id, user);
            return Map.of("id", id, "total", row.getInt(1), "at", row.getTimestamp(2).toInstant().toString());
        }
    }

    public static void main(String[] arguments) throws IOException {
        pool.setJdbcUrl("jdbc:postgresql://127.0.0.1:" + System.getenv("DATABASE_PORT") + "/postgres?user=shop");
        pool.setMaximumPoolSize(4);
        var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(System.getenv("PORT"))), 0);
        route(server, "/login", Store::login);
        route(server, "/items/", Store::item);
        route(server, "/orders", Store::place);
        route(server, "/orders/", Store::order);
        server.setExecutor(Executors.newCachedThreadPool());
        server.start();
    }
}
