import java.io.File;
import java.net.InetAddress;
import java.net.Socket;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;

/** Does what relay.py does. Its certificate comes from the javax.net.ssl properties. */
public class Relay {
    static SSLSocket withAlpn(Socket plain) {
        SSLSocket socket = (SSLSocket) plain;
        SSLParameters parameters = socket.getSSLParameters();
        parameters.setApplicationProtocols(new String[] {"http/1.1"});
        socket.setSSLParameters(parameters);
        return socket;
    }

    public static void main(String[] args) throws Exception {
        SSLContext context = SSLContext.getDefault();
        InetAddress host = InetAddress.getByName("127.0.0.1");
        int port = Integer.parseInt(args[0]), upstream = Integer.parseInt(args[1]);
        var listener = context.getServerSocketFactory().createServerSocket(port, 8, host);
        new File("ready").createNewFile();
        for (int count = Integer.parseInt(args[2]); count > 0; count--) {
            try (Socket client = withAlpn(listener.accept());
                    Socket server = withAlpn(context.getSocketFactory().createSocket(host, upstream))) {
                byte[] request = new byte[4096];
                server.getOutputStream().write(request, 0, client.getInputStream().read(request));
                server.getInputStream().transferTo(client.getOutputStream());
            }
        }
    }
}
