package agents

import (
	"fmt"
	"os"
)

// Isolate installs the agents, and then runs this test binary again where the only
// network is loopback. It returns in that process, or in this one if that cannot be done.
//
// Call it in TestMain, after any branch in which the binary acts as another program.
func Isolate() {
	for _, s := range acpSets() {
		_, _ = s.installed() // a test that needs it reports any failure
	}
	_, err := native.installed()
	if err == nil {
		err = isolate()
	}
	if err != nil && required() {
		fmt.Fprintln(os.Stderr, "cannot run the agents offline:", err)
		os.Exit(1)
	}
}
