// Packaging writes the man pages and the shell completions that a release ships, into the folder that it is given.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"orch/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run ./packaging FOLDER")
	}
	root, man, shells := cli.Commands(), filepath.Join(os.Args[1], "man"), filepath.Join(os.Args[1], "completions")
	root.DisableAutoGenTag = true
	err := errors.Join(
		os.MkdirAll(man, 0o755), os.MkdirAll(shells, 0o755),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "orch", Manual: "orch manual"}, man),
		root.GenBashCompletionFileV2(filepath.Join(shells, "orch.bash"), true),
		root.GenZshCompletionFile(filepath.Join(shells, "_orch")),
		root.GenFishCompletionFile(filepath.Join(shells, "orch.fish"), true),
	)
	if err != nil {
		log.Fatal(err)
	}
}
