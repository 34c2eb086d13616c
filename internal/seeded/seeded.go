// Package seeded makes property tests repeat exactly. Only tests import it.
package seeded

import (
	"flag"
	"os"
	"testing"

	_ "pgregory.net/rapid" // defines the flag
)

// Main is the TestMain of a package with property tests. RAPID_SEED or -rapid.seed tries another seed.
func Main(m *testing.M) {
	if os.Getenv("RAPID_SEED") == "" {
		_ = flag.Set("rapid.seed", "1")
	}
	m.Run()
}
