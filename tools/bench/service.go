// SPDX-License-Identifier: MIT

// Usage: service ADDRESS. It answers each request with a list of 20 items as JSON.
// A request for /report crashes it.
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

// The linker's -X main.shares=1 fixes the bug.
var shares = "0"

// The server recovers from a panic in a handler, but not from one in another goroutine.
func report(writer http.ResponseWriter, request *http.Request) {
	result := make(chan int)
	count, _ := strconv.Atoi(shares)
	go func() { result <- 100 / count }()
	json.NewEncoder(writer).Encode(<-result)
}

func main() {
	http.HandleFunc("/", list)
	http.HandleFunc("/report", report)
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	go func() { log.Fatal(http.ListenAndServe(os.Args[1], nil)) }()
	<-stop
}
