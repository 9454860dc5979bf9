// SPDX-License-Identifier: MIT
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.StringJoiner;
import java.util.concurrent.Executors;

/** Usage: Service HOST PORT. It answers each request with a list of 20 items as JSON. */
public class Service {
    static void list(HttpExchange exchange) throws IOException {
        var items = new StringJoiner(",", "[", "]");
        for (int i = 0; i < 20; i++) {
            items.add("{\"id\":" + i + ",\"name\":\"" + exchange.getRequestURI() + i + "\"}");
        }
        byte[] body = items.toString().getBytes();
        exchange.sendResponseHeaders(200, body.length);
        try (var out = exchange.getResponseBody()) {
            out.write(body);
        }
    }

    public static void main(String[] arguments) throws IOException {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        Runtime.getRuntime().addShutdownHook(new Thread(() -> Runtime.getRuntime().halt(0)));
        var address = new InetSocketAddress(arguments[0], Integer.parseInt(arguments[1]));
        var server = HttpServer.create(address, 128);
        server.setExecutor(Executors.newFixedThreadPool(4));
        server.createContext("/", Service::list);
        server.start();
    }
}
