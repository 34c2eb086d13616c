// Bench times orch on throw-away repositories, with script workers, and prints Markdown.
//
//	go run ./bench [-quick] [-only report,idle]
//
// Absolute times drift, so each is set beside a floor: what plain git takes in the same run.
// A command that fails or gives a wrong result ends the run. A missed target does not.
// The repositories are made under TMPDIR, which therefore picks the disk.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

// A suite measures the rows of one table.
type suite struct {
	name    string
	measure func(*machine) table
}

var suites = []suite{
	{"commands", commands},
	{"tools", tools},
	{"endpoints", endpoints},
	{"history", history},
	{"dispatch", dispatch},
	{"huge", hugeDispatch},
	{"sandbox", confinement},
	{"report", report},
	{"check", checkTree},
	{"land", land},
	{"plan", wholePlan},
	{"mail", mail},
	{"gateway", gateway},
	{"context", contextShare},
	{"board", boards},
	{"idle", idle},
	{"recovery", recovery}, // its workers stay
	{"scale", scale},       // and so do these
}

// tours are the suites that share a new project and an old one.
var tours = []string{"commands", "tools", "endpoints"}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) == 3 && os.Args[1] == reporterVerb {
		return reporter(os.Args[2])
	}
	if len(os.Args) == 3 && os.Args[1] == readerVerb {
		return serveReader(os.Args[2])
	}
	if len(os.Args) == 3 && os.Args[1] == relayVerb {
		return serveRelay(os.Args[2])
	}
	var names []string
	for _, s := range suites {
		names = append(names, s.name)
	}
	all := strings.Join(names, ",")
	var opts options
	flag.BoolVar(&opts.quick, "quick", false, "take few samples of smaller jobs: a smoke test, not figures to quote")
	flag.BoolVar(&opts.small, "small", false, "leave out the rows on the large repository")
	only := flag.String("only", strings.NewReplacer(",huge", "", ",scale", "").Replace(all), "the `tables` to measure; huge, which takes 6 GB of disk, and scale, which starts 1,000 processes, only if they are named")
	flag.Parse()
	picked := strings.Split(*only, ",")
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; pick tables with -only", flag.Arg(0))
	}
	for _, name := range picked {
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no table %q; choose from %s", name, all)
		}
	}

	// With SIGPIPE among them, `| head` also ends in a clean-up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	m := newMachine(ctx, opts)
	if text := preamble(m); m.ok() {
		fmt.Println(text)
	}
	for _, s := range suites {
		if !m.ok() || !slices.Contains(picked, s.name) {
			continue
		}
		if !slices.Contains(tours, s.name) {
			m.rest()
		}
		if t := s.measure(m); m.ok() {
			fmt.Printf("\n%s", t)
		}
	}
	return m.close()
}
