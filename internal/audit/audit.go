// Package audit records forced acts, in a file of its own that outlasts the store.
package audit

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/project"
)

type entry struct {
	At     time.Time `json:"at"`
	Role   api.Role  `json:"role"`
	Seat   string    `json:"seat,omitempty"`
	Act    string    `json:"act"`
	Detail string    `json:"detail"`
}

// Record puts an act on disk. Call it first, and do not act if it fails.
func Record(p project.Project, by api.Caller, act, detail string) error {
	f, err := os.OpenFile(filepath.Join(p.Dir(), "audit.ndjson"), os.O_WRONLY|os.O_CREATE|os.O_APPEND|os.O_SYNC, 0o600)
	if err == nil {
		err = errors.Join(json.NewEncoder(f).Encode(entry{time.Now().UTC(), by.Role, by.Seat, act, detail}), f.Close())
	}
	if err != nil {
		return fault.New(fault.Denied, "nothing was done, because it could not be audited: %v", err).Then("make that file writable")
	}
	return nil
}
