// Command orch runs a team of coding agents on a git repository.
package main

import (
	"os"

	"orch/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
