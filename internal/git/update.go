package git

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"orch/internal/failpoint"
	"orch/internal/fault"
)

// reftablePatience is for a reftable, which has one lock for all refs. git would wait 100 ms for it, and a landing holds it for longer.
const reftablePatience = "reftable.lockTimeout=60000"

// RefUpdate is one step of a ref transaction.
type RefUpdate struct{ verb, ref, commit, old string }

// SetRef points a ref at a commit, whatever it held.
func SetRef(ref, commit string) RefUpdate { return RefUpdate{verb: "update", ref: ref, commit: commit} }

// MoveRef points a ref at a commit only if it still holds old. With no old, it must not exist.
func MoveRef(ref, commit, old string) RefUpdate {
	if old == "" {
		return RefUpdate{verb: "create", ref: ref, commit: commit}
	}
	return RefUpdate{verb: "update", ref: ref, commit: commit, old: old}
}

// DeleteRef removes a ref only if it still holds old.
func DeleteRef(ref, old string) RefUpdate { return RefUpdate{verb: "delete", ref: ref, old: old} }

func (u RefUpdate) String() string {
	return u.verb + " " + u.ref + " " + strings.TrimSpace(u.commit+" "+u.old)
}

// UpdateRefs applies all of the updates or, unless git is killed in between, none.
func (r Repo) UpdateRefs(why string, updates ...RefUpdate) error {
	return r.UpdateRefsAfter(why, func() error { return nil }, updates...)
}

// UpdateRefsAfter locks the refs, runs first, and applies the updates if that succeeds. Nobody can commit
// to them meanwhile. It cannot be cancelled. If this process dies, git sees its input close and drops the locks.
func (r Repo) UpdateRefsAfter(why string, first func() error, updates ...RefUpdate) error {
	inR, inW, err := os.Pipe()
	if err != nil {
		return err
	}
	defer inW.Close()
	defer inR.Close()
	outR, outW, err := os.Pipe()
	if err != nil {
		return err
	}
	defer outR.Close()
	defer outW.Close()

	spec := r.spec([]string{"-c", reftablePatience, "update-ref", "-m", why, "--stdin"})
	spec.Stdin, spec.Stdout = inR, outW
	note, err := r.noteLocks(updates)
	if err != nil {
		return err
	}
	if note != nil {
		defer note.Close()
		defer os.Remove(note.Name())
		spec.Files = []*os.File{note}
	}
	wait, err := start(spec, "update-ref")
	if err != nil {
		return err
	}
	inR.Close()
	outW.Close()

	refusal := transact(inW, outR, first, updates)
	if err = wait(context.Background()); note != nil && fault.Is(err, fault.CutShort) {
		clearNoted(note.Name())
	}
	failpoint.RefsUpdated.Pass()
	if refusal != nil {
		return refusal
	}
	return err
}

func transact(to io.WriteCloser, from io.Reader, first func() error, updates []RefUpdate) (err error) {
	fmt.Fprintln(to, "start")
	for _, u := range updates {
		fmt.Fprintln(to, u)
	}
	fmt.Fprintln(to, "prepare")
	for lines := bufio.NewScanner(from); lines.Scan(); {
		if lines.Text() == "prepare: ok" {
			if err = first(); err == nil {
				fmt.Fprintln(to, "commit")
			}
			to.Close()
		}
	}
	return err
}
