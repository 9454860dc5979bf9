// Does what relay.py does.
package main

import (
	"crypto/tls"
	"io"
	"os"
	"strconv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	config := &tls.Config{
		Certificates:       []tls.Certificate{must(tls.LoadX509KeyPair("cert.pem", "key.pem"))},
		InsecureSkipVerify: true,
		ServerName:         "localhost",
		NextProtos:         []string{"http/1.1"},
		ClientSessionCache: tls.NewLRUClientSessionCache(1),
	}
	listener := must(tls.Listen("tcp", "127.0.0.1:"+os.Args[1], config))
	must(os.Create("ready"))
	for count := must(strconv.Atoi(os.Args[3])); count > 0; count-- {
		client, request := must(listener.Accept()), make([]byte, 4096)
		server := must(tls.Dial("tcp", "127.0.0.1:"+os.Args[2], config))
		must(server.Write(request[:must(client.Read(request))]))
		io.Copy(client, server)
		server.Close()
		client.Close()
	}
}
