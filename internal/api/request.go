package api

import (
	"cmp"
	"time"

	"orch/internal/fault"
)

// None is the request of an operation that takes no arguments.
type None struct{}

// Forcing is part of each request that can start a worker.
type Forcing struct {
	Force bool `json:"force,omitempty" jsonschema:"Start despite the ledger's open points"`
}

// Forced reports whether the request is to pass the ledger.
func (f Forcing) Forced() bool { return f.Force }

// InRun is part of each request that is about one Run. A Chair's is by default its own,
// and anyone else's the one that changed last.
type InRun struct {
	Run string `json:"run,omitempty"`
}

// Default sets the Run, unless the request names one.
func (r *InRun) Default(run string) { r.Run = cmp.Or(r.Run, run) }

// Duration is a length of time as users write it, such as 90s.
type Duration string

// Or returns the duration, or fallback if none was given.
func (d Duration) Or(fallback time.Duration) (time.Duration, error) {
	if d == "" {
		return fallback, nil
	}
	parsed, err := time.ParseDuration(string(d))
	if err != nil || parsed < 0 {
		return 0, fault.New(fault.Usage, "%q is not a duration", d).Then("write one like 90s or 10m")
	}
	return parsed, nil
}

// Page asks for a stretch of a list that has its newest item first.
type Page struct {
	Limit  int    `json:"limit,omitempty"`
	Before string `json:"before,omitempty"`
}
