//go:build failpoints

package failpoint

import (
	"os"
	"path/filepath"
	"syscall"
)

// Pass kills this process if a file in the folder ORCH_FAILPOINTS has the point's name.
// The file is removed, so it acts once.
func (p Point) Pass() {
	if dir := os.Getenv("ORCH_FAILPOINTS"); dir != "" && os.Remove(filepath.Join(dir, string(p))) == nil {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}
