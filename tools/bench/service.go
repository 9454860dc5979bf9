// SPDX-License-Identifier: MIT

// Usage: service ADDRESS. It answers each request with a list of 20 items as JSON.
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
)

type item struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
}

func list(writer http.ResponseWriter, request *http.Request) {
	items := make([]item, 20)
	for i := range items {
		items[i] = item{i, request.URL.Path + strconv.Itoa(i)}
	}
	json.NewEncoder(writer).Encode(items)
}

func main() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	go func() { log.Fatal(http.ListenAndServe(os.Args[1], http.HandlerFunc(list))) }()
	<-stop
}
