package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"orch/internal/userfile"
)

// graph refuses repeated keys, missing prerequisites and cycles.
func (r rules) graph(tasks []Task) error {
	byKey := make(map[string]*Task, len(tasks))
	keys := make([]string, len(tasks))
	for i := range tasks {
		t := &tasks[i]
		if first := byKey[t.Key]; first != nil {
			where := "by an earlier task"
			if line := r.lineIn(first, &first.Key); line > 0 {
				where = fmt.Sprintf("on line %d", line)
			}
			return r.Errorf(r.lineIn(t, &t.Key), "key %q is already used %s", t.Key, where).Then("give each task its own key")
		}
		byKey[t.Key], keys[i] = t, t.Key
	}
	for i := range tasks {
		t := &tasks[i]
		for j, need := range t.Needs {
			if byKey[need] != nil {
				continue
			}
			next := "add that task, or list existing keys, as in `needs: [a, b]`"
			if near := userfile.Nearest(need, slices.Delete(keys, i, i+1)); near != "" {
				next = fmt.Sprintf("did you mean %q?", near)
			}
			return r.Errorf(r.lineIn(t, &t.Needs[j]), "task %q needs %s, which is not in the plan", t.Key, userfile.Quote(need)).Then("%s", next)
		}
	}
	if cycle := findCycle(keys, byKey); cycle != nil {
		t := byKey[cycle[0]]
		return r.Errorf(r.lineIn(t, &t.Needs), "tasks need each other in a cycle: %s", showCycle(cycle)).Then("remove one of these from `needs`")
	}
	return nil
}

func (r rules) lineIn(t *Task, field any) int { return cmp.Or(r.Line(field), t.Line) }

// findCycle returns keys of which each needs the next, ending with the first again, or nil.
func findCycle(keys []string, byKey map[string]*Task) []string {
	var path []string
	entered, left := map[string]bool{}, map[string]bool{}
	var loops func(key string) bool
	loops = func(key string) bool {
		if left[key] {
			return false
		}
		path = append(path, key)
		if entered[key] {
			return true
		}
		entered[key] = true
		if t := byKey[key]; slices.ContainsFunc(t.Needs, loops) || byKey[t.From] != nil && t.From != key && loops(t.From) {
			return true
		}
		path, left[key] = path[:len(path)-1], true
		return false
	}
	if !slices.ContainsFunc(keys, loops) {
		return nil
	}
	return path[slices.Index(path, path[len(path)-1]):]
}

func showCycle(cycle []string) string {
	const ends = 6
	if hidden := len(cycle) - 2*ends; hidden > 1 {
		cycle = slices.Concat(cycle[:ends], []string{fmt.Sprintf("(%d more)", hidden)}, cycle[len(cycle)-ends:])
	}
	return strings.Join(cycle, " -> ")
}
