// SPDX-License-Identifier: MIT

// Goroutines check the stock, work out a price, and then sell.
package main

import (
	"fmt"
	"os"
	"sync"
)

var stock, sold, order, takings = 12, 0, 0, 0

func sell(seller int, done *sync.WaitGroup) {
	for left := stock; left > 0; left = stock {
		//+ fmt.Fprintln(os.Stderr, "seller", seller, "sees", left)
		price := seller
		for i := 0; i < 500000; i++ {
			price = price*31 + i
		}
		stock, sold, order, takings = left-1, sold+1, order*3+seller, takings+price
	}
	done.Done()
}

func main() {
	var done sync.WaitGroup
	done.Add(2)
	go sell(1, &done)
	go sell(2, &done)
	done.Wait()
	fmt.Println(sold, order)
	if sold != 12 {
		os.Exit(1)
	}
}
