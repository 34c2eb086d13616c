package project

import (
	"encoding/json"
	"os"
	"path/filepath"

	"orch/internal/proc"
)

// Enrolment is a project's entry among the user's, by which `orch status --all` finds it.
type Enrolment struct {
	CommonDir string `json:"common_dir"`
	Quiet     bool   `json:"quiet"` // its hub ended with nothing to say, so none need be started to ask
}

const enrolmentFile = "project.json"

// Enrol writes the project's entry. It is not synced: each hub writes it again.
func (h Home) Enrol(quiet bool) error {
	data, err := json.Marshal(Enrolment{h.CommonDir, quiet})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(h.State, enrolmentFile), data, 0o600)
}

// Enrolled lists the user's projects that are still where their last hub found them.
func Enrolled(env proc.Env) (all []Enrolment, err error) {
	shared, err := XDG(env, "XDG_STATE_HOME", ".local/state")
	folders, _ := os.ReadDir(shared)
	for _, folder := range folders {
		var e Enrolment
		data, _ := os.ReadFile(filepath.Join(shared, folder.Name(), enrolmentFile))
		if json.Unmarshal(data, &e) != nil {
			continue
		}
		if home, ok := (Project{CommonDir: e.CommonDir}).Home(); ok && filepath.Base(home.State) == folder.Name() {
			all = append(all, e)
		}
	}
	return all, err
}
