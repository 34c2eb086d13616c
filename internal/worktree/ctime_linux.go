package worktree

import (
	"io/fs"
	"syscall"
)

// changeTime returns when a file or its metadata last changed, in nanoseconds.
func changeTime(info fs.FileInfo) int64 {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return stat.Ctim.Nano()
}
