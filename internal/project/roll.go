package project

import (
	"encoding/json"
	"iter"
	"os"
	"path/filepath"
	"slices"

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
	for folder, e := range enrolments(shared) {
		if home, ok := (Project{CommonDir: e.CommonDir}).Home(); ok && filepath.Base(home.State) == folder {
			all = append(all, e)
		}
	}
	return all, err
}

// Neighbours lists the folders in which the user's other projects keep their tasks and mail.
func (h Home) Neighbours() (dirs []string) {
	if h.State == "" { // the project has yet to choose its folders
		return nil
	}
	for folder, e := range enrolments(h.Shared()) {
		if folder != filepath.Base(h.State) && e.CommonDir != h.CommonDir {
			dirs = append(dirs, Project{CommonDir: e.CommonDir}.Dir())
		}
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { _, err := os.Stat(dir); return err != nil })
}

// enrolments yields each entry with the name of its state folder.
func enrolments(shared string) iter.Seq2[string, Enrolment] {
	return func(yield func(string, Enrolment) bool) {
		folders, _ := os.ReadDir(shared)
		for _, folder := range folders {
			var e Enrolment
			data, _ := os.ReadFile(filepath.Join(shared, folder.Name(), enrolmentFile))
			if json.Unmarshal(data, &e) == nil && !yield(folder.Name(), e) {
				return
			}
		}
	}
}
