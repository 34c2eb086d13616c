// Package launch says how keepers are started on other machines. A transport only starts a process there and
// carries bytes to it. All else, such as code, mail and transcripts, is the keeper's own protocol.
//
// A transport runs two commands on the far side, both as the same user, with the same HOME and /tmp:
//
//	orch place keep ID     the keeper. It runs until the hub ends it, and needs no input or output.
//	orch place relay ID    joins its standard input and output to that keeper, and fails if there is none.
//
// The far side needs an orch of the hub's version, git, /bin/sh, and a HOME and a /tmp that it can write.
// The keeper can be a container's first process: it reaps orphans, and ends on SIGTERM. What runs in its tree
// inherits its environment, so that is where an agent's key goes. It ends by itself, with status 0, if no hub has
// reached it for Linger, and a check's keeper ends with its first stream.
package launch

import (
	"context"
	"io"
	"strings"
	"time"
)

// Linger is how long a keeper waits for a hub that has vanished.
const Linger = 24 * time.Hour

// Transport reaches one site: a host, or a namespace of a cluster.
//
// Its methods are called concurrently, though never for the same Place, except Open and State. Each is safe to
// repeat and returns soon after ctx ends. It keeps nothing in memory that matters, since the next call may come from
// another hub. An error says what the user can do, in the site's own words where it has any. No error is
// ever taken as proof that a keeper has ended.
type Transport interface {
	// Claim has `orch place keep` started for the place, unless it is Pending or Running there. It need not wait for
	// that to happen. A place that is Gone gets a new keeper, and its old files if the transport can keep them.
	// Nothing else may ever restart the keeper, and no two may run for one place.
	Claim(ctx context.Context, c Claim) error

	// Open runs `orch place relay` for the place, and returns its input and output, unchanged and with no terminal.
	// It need not wait to see whether that works: a stream that ends at once is the same as an error. ctx bounds only
	// the call. Closing the stream frees all that it holds here, and leaves the keeper running. See Pipe.
	Open(ctx context.Context, p Place) (io.ReadWriteCloser, error)

	// State says how the place stands now. If the site cannot be asked, that is Unreachable, with the cause.
	State(ctx context.Context, p Place) State

	// Remove ends the place's processes and deletes its files, whatever state it is in. It returns nil only if
	// no process of it can run any more, as when there is no such place.
	Remove(ctx context.Context, p Place) error

	// List returns every place of the project that Remove has yet to be called for, in any state, and no other's.
	List(ctx context.Context, project string) ([]Place, error)

	// Examine checks, for `orch doctor`, that a Claim could work, and describes the site in a line. It starts no keeper.
	Examine(ctx context.Context) (string, error)
}

// Place is where one keeper runs. Both parts hold only a-z and 0-9, and at most 24 of them.
type Place struct {
	Project string `json:"project"` // the same for as long as the project's store lasts
	Name    string `json:"name"`    // unique in the project
}

// ID names the place to the far side. It is also a valid DNS label.
func (p Place) ID() string { return p.Project + "-" + p.Name }

// ParseID is the reverse of ID.
func ParseID(id string) (p Place, ok bool) {
	p.Project, p.Name, _ = strings.Cut(id, "-")
	plain := func(s string) bool {
		return s != "" && len(s) <= 24 && strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789") == ""
	}
	return p, plain(p.Project) && plain(p.Name)
}

// KeepArgs are the arguments with which orch is the place's keeper.
func (p Place) KeepArgs() []string { return []string{"place", "keep", p.ID()} }

// RelayArgs are the arguments with which orch joins its standard streams to the place's keeper.
func (p Place) RelayArgs() []string { return []string{"place", "relay", p.ID()} }

// Claim asks for a place. The rest is for labels and limits, and may be any text.
type Claim struct {
	Place
	Task    string        // its key, or "" for checks
	Attempt int           // the first that runs there
	Within  time.Duration // after this long, the site may end it unasked
}

// Phase is where a place is in its life.
type Phase string

// The phases.
const (
	Pending     Phase = "pending"     // its keeper has not started, and may yet
	Running     Phase = "running"     // its keeper has started, and is not known to have ended
	Unreachable Phase = "unreachable" // nothing is known; its keeper may well be at work
	Gone        Phase = "gone"        // it is proved that its keeper does not run, and will not without a Claim
)

// State is a Phase and its reason.
type State struct {
	Phase Phase  `json:"phase"`
	Cause string `json:"cause,omitempty"` // for people, such as "out of memory", "evicted: …" or "its image cannot be pulled: …"
	Files bool   `json:"files,omitempty"` // it is Gone, and a Claim would find its files
	Full  bool   `json:"full,omitempty"`  // it is Pending for want of room, which the end of another place may make
}

// NoRoom is the error of a Claim that may work once another place has ended.
type NoRoom struct{ Cause string }

func (e *NoRoom) Error() string { return e.Cause }

// Site is somewhere with room for places.
type Site struct {
	Transport
	Name   string // unique in its launcher, and stored with each of its workers
	Slots  int    // how many of a project's workers it takes at once
	Shared bool   // its places have one HOME, and so one cache of objects
}
