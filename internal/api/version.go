package api

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"strconv"

	"orch/internal/fault"
)

// protocol rises when calls change in a way that the other end could misread. Adding a field or an
// operation does not: the hub refuses those that it does not know. It is a variable for the linker to set in tests.
var protocol = "1"

// release is set by the linker in a released binary.
var release string

// Version is what two orch processes must know of each other.
type Version struct {
	Protocol int
	Build    string
}

// ThisVersion is this binary's.
func ThisVersion() (v Version) {
	v.Protocol, _ = strconv.Atoi(protocol)
	if v.Build = release; release != "" {
		return v
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		v.Build = info.Main.Version
		for _, s := range info.Settings {
			if s.Key == "vcs.revision" && v.Build == "(devel)" {
				v.Build = "devel-" + s.Value[:min(len(s.Value), 9)]
			}
		}
	}
	return v
}

func (v Version) String() string {
	return fmt.Sprintf("%s (protocol %d)", cmp.Or(v.Build, "unknown"), v.Protocol)
}

// Admit refuses a caller that a hub of this version cannot serve.
func (v Version) Admit(caller Version) error {
	switch {
	case caller.Protocol < v.Protocol:
		return fault.New(fault.Mismatch, "this orch, %s, is older than the project's hub, %s", caller, v).
			Then("use the newer orch, or reopen this session with it; workers are not affected")
	case caller.Protocol > v.Protocol:
		return v.Older(caller, "cannot serve it")
	}
	return nil
}

// Older is the error of a hub of this version that falls short of a newer caller.
func (v Version) Older(caller Version, how string) error {
	return fault.New(fault.Mismatch, "the project's hub, %s, is older than this orch, %s, and %s", v, caller, how).
		Then("run `orch hub stop` and try again; workers go on meanwhile")
}
