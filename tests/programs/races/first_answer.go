// SPDX-License-Identifier: MIT

// The answers of two goroutines are taken to come in the order of their starts.
package main

import (
	"fmt"
	"os"
	"time"
)

func ask(name string, delay time.Duration, answers chan string) {
	time.Sleep(delay)
	//+ fmt.Fprintln(os.Stderr, name, "answers")
	answers <- name
}

func main() {
	answers := make(chan string, 2)
	go ask("a", time.Millisecond, answers)
	go ask("b", 1100*time.Microsecond, answers)
	order := <-answers + <-answers
	fmt.Println(order)
	if order != "ab" {
		os.Exit(1)
	}
}
