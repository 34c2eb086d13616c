// Command shop is a host that adds pictures to a shop's products and then checks the inventory, under one Mandate.
// It sets up orch and two small MCP servers in a scratch folder, and removes them when it ends.
//
// Start with story.go, which is all that a real host would write.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
)

func main() {
	orch := flag.String("orch", "", "the orch `binary`; by default, one is built")
	serve := flag.String("serve", "", "be the MCP server of this `system`: shop or inventory")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*orch, *serve); err != nil {
		log.Fatal(err)
	}
}

func run(orch, serve string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if serve != "" {
		return serveSystem(ctx, serve)
	}
	person := &operator{orch: orch}
	defer func() { err = errors.Join(err, person.cleanUp()) }()
	if err := person.setUp(ctx); err != nil {
		return err
	}
	return story(ctx, person)
}
