import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.zip.CRC32;

/** Usage: Fetch SITE PATH... Prints a checksum of each page, or of its first $LIMIT bytes. */
public class Fetch {
    public static void main(String[] arguments) throws Exception {
        int limit = Integer.parseInt(System.getenv().getOrDefault("LIMIT", "1000000"));
        HttpClient client = HttpClient.newHttpClient();
        for (int at = 1; at < arguments.length; at++) {
            HttpRequest request = HttpRequest.newBuilder(URI.create(arguments[0] + arguments[at])).build();
            byte[] page = client.send(request, HttpResponse.BodyHandlers.ofByteArray()).body();
            CRC32 sum = new CRC32();
            sum.update(page, 0, Math.min(page.length, limit));
            System.out.println(arguments[at] + " " + sum.getValue());
        }
    }
}
