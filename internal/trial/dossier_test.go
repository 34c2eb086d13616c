package trial

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"orch/internal/fault"
	"orch/internal/project"
	"orch/internal/work"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// faulty returns the dossier of a trial of one slot, after that many faults.
func faulty(t *testing.T, tries int) (Lab, *dossier) {
	l := Lab{Project: project.Project{CommonDir: t.TempDir()}}
	d, err := l.create(Campaign{File: File{Root: model, Arms: []Arm{Solo}, Samples: 1, Problems: []Problem{{Key: "p"}}}})
	must(t, err)
	s := d.campaign.slots()[0]
	for try := 1; try <= tries; try++ {
		e := Evidence{Tasks: make([]Task, 1), Steps: work.Steps{{Kind: work.Began, Trial: new(d.campaign.rules(s, try))}}}
		e.Tasks[0].Key = work.Root
		must(t, d.seal(s.name(try), e))
		_, err := l.Verify(d.campaign.ID(), "")
		must(t, err)
	}
	return l, d
}

func TestASlotHasOnlySoManyTries(t *testing.T) {
	for tries, want := range map[int]Outcome{maxTries - 1: Fault, maxTries: Unknown} {
		_, d := faulty(t, tries)
		if arm := d.report().Arms[0]; arm.Samples[0].Outcome != want || arm.Faulted != tries {
			t.Errorf("after %d faults, the arm is %+v", tries, arm)
		}
	}
}

func TestAResealedVerdictIsNoticed(t *testing.T) {
	for _, name := range []string{reportFile, pageFile} {
		l, d := faulty(t, 1)
		data, err := d.read(name)
		must(t, err)
		must(t, d.write(map[string][]byte{name: bytes.ReplaceAll(data, []byte("the trial has only one arm"), []byte("the team won"))}))
		must(t, os.WriteFile(filepath.Join(d.dir, sealsFile), d.listing(), 0o600))
		if _, err := l.Verify(d.campaign.ID(), d.digest()); err == nil || !strings.Contains(err.Error(), name+" is not what") || !strings.Contains(fault.From(err).Next, "orch trial run") {
			t.Errorf("with %s forged: %v", name, err)
		}
	}
}

func TestASampleWithoutItsWorkIsUnknown(t *testing.T) {
	l, d := faulty(t, 1)
	must(t, os.Remove(filepath.Join(d.dir, sampleFile("p.solo.1", bundleFile))))
	if r, err := l.Report(d.campaign.ID()); err != nil || r.Arms[0].Samples[0].Outcome != Unknown {
		t.Errorf("got %+v, %v", r.Arms, err)
	}
}
