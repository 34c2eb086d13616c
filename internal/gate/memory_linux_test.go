package gate

import (
	"testing"
	"testing/fstest"
)

func TestFreeMemoryHeedsContainerLimits(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  uint64
	}{
		"no limit": {map[string]string{"proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/memory.max": "max\n"}, 8 << 20},
		"a limit on the parent, with idle cache": {map[string]string{
			"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "max\n", "sys/fs/cgroup/a/memory.max": "1000\n",
			"sys/fs/cgroup/a/memory.current": "900\n", "sys/fs/cgroup/a/memory.stat": "anon 600\ninactive_file 300\n",
		}, 400},
		"version 1, mounted as the root, and over its limit": {map[string]string{
			"proc/self/cgroup":                           "5:cpu:/x\n4:memory:/docker/1\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "1000\n", "sys/fs/cgroup/memory/memory.usage_in_bytes": "1200\n",
		}, 0},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemFree: 1 kB\nMemAvailable: 8192 kB\n")}}
		for file, content := range c.files {
			root[file] = &fstest.MapFile{Data: []byte(content)}
		}
		if free, known := freeMemory(root); !known || free != c.want {
			t.Errorf("%s: %d is free (known: %t), want %d", name, free, known, c.want)
		}
	}
}
