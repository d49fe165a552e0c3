// Calls trafolens with Java's default HttpClient, the one that Ignition wraps.
// Run: java examples/Diagnose.java http://127.0.0.1:8000 [API_KEY]
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

public class Diagnose {
    public static void main(String[] args) throws Exception {
        String sample = "{\"h2\": 120, \"ch4\": 340, \"c2h6\": 95, \"c2h4\": 720, \"c2h2\": 9}";
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(args[0] + "/v1/dga/diagnose"))
            .header("Content-Type", "text/plain")
            .POST(HttpRequest.BodyPublishers.ofString(sample));
        if (args.length > 1) {
            request.header("X-API-Key", args[1]);
        }
        HttpClient client = HttpClient.newHttpClient();
        System.out.println(client.send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
    }
}
