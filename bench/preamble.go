package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// preamble says what the figures were measured on.
func preamble(m *machine) string {
	if !m.ok() {
		return ""
	}
	text := fmt.Sprintf("# orch benchmarks\n\n%s, %d cores, %s/%s; %s; %s. A write and fsync of 4 KiB takes %s ms.\n\n"+
		"Times are medians. orch and its floor take turns, and workers are scripts. "+
		"*Small* is a repository of 20 files. *Large* is the Go toolchain's `src` and `test` as one commit.",
		processor(), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, m.goEnv("GOVERSION"), m.in(m.root).git("version").text(), millis(m.syncTime()))
	if m.quick {
		text += "\n\n**A quick run: too few samples to quote.**"
	}
	return text
}

func processor() string {
	name := procField("/proc/cpuinfo", "model name")
	if runtime.GOOS == "darwin" {
		out, _ := exec.Command("sysctl", "-n", "machdep.cpu.brand_string").Output()
		name = strings.TrimSpace(string(out))
	}
	return cmp.Or(name, "An unknown processor")
}

func (m *machine) goEnv(name string) string {
	out, err := exec.CommandContext(m.ctx, "go", "env", name).Output()
	m.expect(err == nil, "go env %s: %v", name, err)
	return strings.TrimSpace(string(out))
}

// syncTime tells disks apart: orch's writes are durable, and most floors' are not.
func (m *machine) syncTime() time.Duration {
	diskSync, done := m.syncer()
	defer done()
	return m.interleave(21, nil, diskSync)[0]
}

// syncer returns a side that writes and syncs one page.
func (m *machine) syncer() (diskSync side, done func()) {
	f, err := os.Create(filepath.Join(m.root, m.name("sync")))
	m.check(err)
	page := make([]byte, 4096)
	return func() time.Duration {
		began := time.Now()
		_, err := f.Write(page)
		m.check(cmp.Or(err, f.Sync()))
		return time.Since(began)
	}, func() { f.Close() }
}

// procField returns a value from a file of "name: value" lines, or "".
func procField(path, name string) string {
	data, _ := os.ReadFile(path)
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
