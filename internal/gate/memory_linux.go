package gate

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// freeMemory is the least that the machine, or any control group around this process, has left.
// Files in the page cache that nobody is using count as free, since the kernel drops them at need.
func freeMemory(root fs.FS) (free uint64, known bool) {
	number := func(file, label string) (uint64, bool) {
		data, _ := fs.ReadFile(root, file)
		words := strings.Fields(string(data))
		i := slices.Index(words, label) + 1
		if i >= len(words) || i == 0 && label != "" {
			return 0, false
		}
		n, err := strconv.ParseUint(words[i], 10, 64)
		return n, err == nil
	}
	free, known = number("proc/meminfo", "MemAvailable:")
	free <<= 10

	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(line, ":")
		mount, limitFile, usageFile, idleLabel := "sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"
		if controllers == "memory" { // version 1
			mount, limitFile, usageFile, idleLabel = mount+"/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"
		} else if controllers != "" {
			continue
		}
		// In a container the group may be mounted as the root.
		for dir := path.Join(mount, group); strings.HasPrefix(dir, mount); dir = path.Dir(dir) {
			if limit, limited := number(path.Join(dir, limitFile), ""); limited && limit < 1<<60 {
				used, _ := number(path.Join(dir, usageFile), "")
				idle, _ := number(path.Join(dir, "memory.stat"), idleLabel)
				free = min(free, limit+idle-min(used, limit+idle))
			}
		}
	}
	return free, known
}
