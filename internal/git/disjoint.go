package git

import (
	"bytes"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
)

const folderMode = "40000"

// treeEntry is one name in one folder. The zero value is a name that is not there.
type treeEntry struct{ mode, id string }

// MergeDisjoint returns the tree that git would make of two commits with one merge base, if they change
// no path in common. It returns false for all else, which is then for MergeTree: that includes a
// path that both changed alike or a folder that one removed, since git may see a rename there.
func (d *Draft) MergeDisjoint(base, ours, theirs string) (tree string, ok bool) {
	d.idLength = len(base)
	var roots [3]treeEntry
	for i, commit := range []string{base, ours, theirs} {
		data, ok := d.read(commit, "commit")
		line, _, _ := bytes.Cut(data, []byte("\n"))
		id, found := strings.CutPrefix(string(line), "tree ")
		if !ok || !found {
			return "", false
		}
		roots[i] = treeEntry{folderMode, id}
	}
	merged, ok := d.mergeEntry(roots[0], roots[1], roots[2])
	return merged.id, ok
}

func (d *Draft) mergeEntry(base, ours, theirs treeEntry) (treeEntry, bool) {
	switch {
	case base == ours:
		return theirs, true
	case base == theirs:
		return ours, true
	case ours.mode != folderMode || theirs.mode != folderMode || base.mode != folderMode && base.mode != "":
		return treeEntry{}, false
	}
	b, okBase := d.folder(base.id)
	o, okOurs := d.folder(ours.id)
	t, okTheirs := d.folder(theirs.id)
	if !okBase || !okOurs || !okTheirs {
		return treeEntry{}, false
	}
	merged := maps.Clone(b)
	maps.Copy(merged, o)
	maps.Copy(merged, t)
	for name := range merged {
		entry, ok := d.mergeEntry(b[name], o[name], t[name])
		if !ok {
			return treeEntry{}, false
		}
		if merged[name] = entry; entry.mode == "" {
			delete(merged, name)
		}
	}
	if len(merged) == 0 {
		return treeEntry{}, false
	}
	return treeEntry{folderMode, d.addFolder(merged)}, true
}

// folder reads a tree, of which "" is the empty one. It leaves to git those with a mode that git would rewrite.
func (d *Draft) folder(id string) (map[string]treeEntry, bool) {
	entries := map[string]treeEntry{}
	if id == "" {
		return entries, true
	}
	data, ok := d.read(id, "tree")
	for size := len(id) / 2; ok && len(data) > 0; {
		head, rest, _ := bytes.Cut(data, []byte{0})
		mode, name, _ := strings.Cut(string(head), " ")
		if len(rest) < size || !slices.Contains([]string{folderMode, "100644", "100755", "120000", "160000"}, mode) {
			return nil, false
		}
		entries[name], data = treeEntry{mode, hex.EncodeToString(rest[:size])}, rest[size:]
	}
	return entries, ok
}

func (d *Draft) addFolder(entries map[string]treeEntry) string {
	order := make([]string, 0, len(entries))
	for name, e := range entries {
		if e.mode == folderMode { // git sorts a folder as if its name ended in a slash
			name += "/"
		}
		order = append(order, name)
	}
	slices.Sort(order)
	var data []byte
	for _, name := range order {
		name = strings.TrimSuffix(name, "/")
		data, _ = hex.AppendDecode(append(data, entries[name].mode+" "+name+"\x00"...), []byte(entries[name].id)) // they were encoded here
	}
	return d.add(object{"tree", data})
}
