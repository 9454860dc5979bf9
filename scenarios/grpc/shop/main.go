// A shop that gets its items from a wholesaler, which is this program too.
//
//	shop ADDRESS [WHOLESALER]
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	_ "google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// The linker sets it.
var changes string

type shop struct {
	UnimplementedShopServer
	wholesaler ShopClient
}

func (s shop) GetItem(ctx context.Context, query *Query) (*Item, error) {
	if s.wholesaler == nil {
		time.Sleep(time.Duration(query.Id%4) * time.Millisecond)
		if query.Id%17 == 0 {
			return nil, status.Errorf(codes.NotFound, "no item %d", query.Id)
		}
		return &Item{Id: query.Id, Name: fmt.Sprint("item ", query.Id), Price: 10 * int64(query.Id)}, nil
	}
	if strings.Contains(changes, "log") {
		log.Printf("asked for %d", query.Id)
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	item, err := s.wholesaler.GetItem(ctx, query)
	if err != nil {
		return nil, err
	}
	item.Price += item.Price / 5
	if strings.Contains(changes, "price") && query.Id == 42 {
		item.Price++
	}
	item.Labels = map[string]string{"aisle": fmt.Sprint(query.Id % 7), "unit": "box", "tax": "full"}
	item.QuotedAt, item.QuoteId = timestamppb.Now(), rand.Text()
	return item, nil
}

func (s shop) ListItems(query *Query, stream Shop_ListItemsServer) error {
	for id := query.Id; id < query.Id+3; id++ {
		item, err := s.GetItem(stream.Context(), &Query{Id: id})
		if err != nil {
			return err
		}
		stream.Send(item)
	}
	return nil
}

func (s shop) Total(stream Shop_TotalServer) error {
	total := &Item{Name: "total"}
	err := s.each(stream.Context(), stream.Recv, func(item *Item) error {
		total.Price += item.Price
		return nil
	})
	if err != nil {
		return err
	}
	return stream.SendAndClose(total)
}

func (s shop) Browse(stream Shop_BrowseServer) error {
	return s.each(stream.Context(), stream.Recv, stream.Send)
}

func (s shop) each(ctx context.Context, next func() (*Query, error), use func(*Item) error) error {
	for {
		query, err := next()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		item, err := s.GetItem(ctx, query)
		if err == nil {
			err = use(item)
		}
		if err != nil {
			return err
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	var service shop
	var options []grpc.ServerOption
	if len(os.Args) > 2 {
		plain := grpc.WithTransportCredentials(insecure.NewCredentials())
		service.wholesaler = NewShopClient(must(grpc.NewClient("passthrough:"+os.Args[2], plain)))
	}
	if strings.Contains(changes, "tuned") {
		options = append(options, grpc.NumStreamWorkers(2), grpc.WriteBufferSize(0),
			grpc.InitialWindowSize(1<<20), grpc.InitialConnWindowSize(1<<20))
	}
	server := grpc.NewServer(options...)
	RegisterShopServer(server, service)
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	go server.Serve(must(net.Listen("tcp", os.Args[1])))
	<-stop
	server.Stop()
}
