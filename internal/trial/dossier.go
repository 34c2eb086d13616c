package trial

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"orch/internal/fault"
	"orch/internal/project"
	"orch/internal/work"
)

// The files of a dossier. Each sample has a folder under samples/.
const (
	campaignFile = "campaign.json"
	sealsFile    = "SHA256SUMS"
	reportFile   = "report.json"
	pageFile     = "report.html"
	bundleFile   = "work.bundle"
	recordFile   = "evidence.json"
)

// A dossier is a trial's folder. A file counts only if it is as its seal says.
type dossier struct {
	dir      string
	campaign Campaign
	seals    map[string]string // by path, its hash
	judged   map[string]Sample // by name; a sealed sample does not change
}

func (l Lab) trials() string { return filepath.Join(l.Project.Dir(), "trials") }

// IDs lists the project's trials.
func (l Lab) IDs() (ids []string) {
	folders, _ := os.ReadDir(l.trials())
	for _, folder := range folders {
		if folder.IsDir() && !strings.Contains(folder.Name(), ".") {
			ids = append(ids, folder.Name())
		}
	}
	return ids
}

func (l Lab) create(c Campaign) (*dossier, error) {
	if err := os.MkdirAll(l.trials(), 0o700); err != nil {
		return nil, err
	}
	draft, err := os.MkdirTemp(l.trials(), ".new")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(draft)
	d := &dossier{dir: draft, campaign: c, seals: map[string]string{}, judged: map[string]Sample{}}
	if err := d.write(map[string][]byte{campaignFile: indented(c)}); err != nil {
		return nil, err
	}
	if err := d.writeReport(); err != nil {
		return nil, err
	}
	if err := os.Rename(draft, filepath.Join(l.trials(), c.ID())); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return l.open(c.ID())
}

func indented(value any) []byte {
	data, _ := json.MarshalIndent(value, "", " ")
	return append(data, '\n')
}

// open returns the trial whose id begins as given.
func (l Lab) open(id string) (*dossier, error) {
	ids := slices.DeleteFunc(l.IDs(), func(known string) bool { return id == "" || !strings.HasPrefix(known, strings.ToLower(id)) })
	if len(ids) != 1 {
		return nil, fault.New(fault.NotFound, "%.80q does not name one trial", id).Then("see them with `orch trial list`")
	}
	d := &dossier{dir: filepath.Join(l.trials(), ids[0]), seals: map[string]string{}, judged: map[string]Sample{}}
	listed, err := os.ReadFile(filepath.Join(d.dir, sealsFile))
	for line := range strings.Lines(string(listed)) {
		hash, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "  ")
		d.seals[name] = hash
	}
	if err == nil && !bytes.Equal(listed, d.listing()) {
		err = fmt.Errorf("%s has been altered", sealsFile)
	}
	frozen, readErr := d.read(campaignFile)
	if err = cmp.Or(err, readErr, json.Unmarshal(frozen, &d.campaign)); err == nil && d.campaign.ID() != ids[0] {
		err = fmt.Errorf("%s is not the campaign that has this id", campaignFile)
	}
	if err != nil {
		return nil, altered(ids[0], err.Error())
	}
	return d, nil
}

func altered(id string, problems ...string) *fault.Error {
	return fault.New(fault.Failed, "the evidence of trial %s does not hold: %s", id, work.List(problems)).Then("put back a copy of it, or run the trial under another `name`")
}

func sum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// listing is the seals in the format of sha256sum.
func (d *dossier) listing(except ...string) (text []byte) {
	for _, name := range slices.Sorted(maps.Keys(d.seals)) {
		if !slices.Contains(except, name) {
			text = fmt.Appendf(text, "%s  %s\n", d.seals[name], name)
		}
	}
	return text
}

// digest stands for all of the evidence. Kept elsewhere, it also shows if the seals were made anew.
func (d *dossier) digest() string { return sum(d.listing(reportFile, pageFile)) }

// write writes files. They count once their seals are listed.
func (d *dossier) write(files map[string][]byte) error {
	for name, data := range files {
		file := filepath.Join(d.dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(file), 0o700), project.WriteFile(file, data)); err != nil {
			return err
		}
		d.seals[name] = sum(data)
	}
	return nil
}

func (d *dossier) read(name string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(d.dir, name))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s is missing", name)
	case d.seals[name] == "":
		return nil, fmt.Errorf("%s has no seal", name)
	case d.seals[name] != sum(data):
		return nil, fmt.Errorf("%s has been altered", name)
	}
	return data, nil
}

func sampleFile(sample, name string) string { return path.Join("samples", sample, name) }

func (d *dossier) seal(sample string, e Evidence) error {
	files := map[string][]byte{sampleFile(sample, recordFile): indented(e), sampleFile(sample, bundleFile): e.bundle}
	for key, transcript := range e.transcripts {
		files[sampleFile(sample, key+".ndjson")] = transcript
	}
	return d.publish(files)
}

func (d *dossier) has(sample string) bool { return d.seals[sampleFile(sample, recordFile)] != "" }

func (d *dossier) evidence(sample string) (e Evidence, err error) {
	record, err := d.read(sampleFile(sample, recordFile))
	if err := cmp.Or(err, json.Unmarshal(record, &e)); err != nil {
		return e, err
	}
	e.transcripts = map[string][]byte{}
	e.bundle, err = d.read(sampleFile(sample, bundleFile))
	for _, t := range e.Tasks {
		if t.Session != "" && err == nil {
			e.transcripts[t.Key], err = d.read(sampleFile(sample, t.Key+".ndjson"))
		}
	}
	return e, err
}

// judge returns each try at a slot. The last is the one that counts, and all before it were faults.
func (d *dossier) judge(s slot) (tries []Sample) {
	for try := 1; try == 1 || tries[try-2].Outcome == Fault && d.has(s.name(try)); try++ {
		tries = append(tries, d.judgeTry(s, try))
	}
	if last := tries[len(tries)-1]; last.Outcome == Fault && last.Try >= maxTries {
		tries = append(tries, Sample{
			Name: s.name(1), Problem: last.Problem, Number: last.Number, Try: last.Try,
			Outcome: Unknown, Reason: fmt.Sprintf("each of its %d tries met a fault, and it has no more", last.Try),
		})
	}
	return tries
}

func (d *dossier) judgeTry(s slot, try int) Sample {
	sample := Sample{Name: s.name(try), Problem: s.problem.Key, Number: s.number, Try: try, Outcome: Pending, Reason: "it has not been run"}
	if known, ok := d.judged[sample.Name]; ok {
		return known
	}
	if !d.has(sample.Name) {
		return sample
	}
	if e, err := d.evidence(sample.Name); err != nil {
		sample.Outcome, sample.Reason = Unknown, err.Error()
	} else {
		judge(&sample, d.campaign.rules(s, try), d.campaign.Root, e)
	}
	d.judged[sample.Name] = sample
	return sample
}

// published is a report's files. They do not say where the dossier lies, so that it can be moved.
func published(r Report) (map[string][]byte, error) {
	r.PageFile = pageFile
	page, err := r.Page()
	return map[string][]byte{reportFile: indented(r), pageFile: page}, err
}

// writeReport writes the report that the files give, and then lists every seal.
func (d *dossier) writeReport() error {
	files, err := published(d.report())
	if err := cmp.Or(err, d.write(files)); err != nil {
		return err
	}
	return project.WriteFile(filepath.Join(d.dir, sealsFile), d.listing())
}

// publish adds files, with the report that they give.
func (d *dossier) publish(files map[string][]byte) error {
	lock, err := steady(filepath.Dir(d.dir))
	if err != nil {
		return err
	}
	defer lock.Release()
	if err := d.write(files); err != nil {
		return err
	}
	return d.writeReport()
}

// steady keeps Verify from seeing half of what is being published.
func steady(trials string) (*project.Held, error) {
	return project.Lock(filepath.Join(trials, "seals.lock")).Take(context.Background(), time.Minute)
}

// Report judges a trial from its evidence as it is now.
func (l Lab) Report(id string) (Report, error) {
	d, err := l.open(id)
	if err != nil {
		return Report{}, err
	}
	return d.report(), nil
}

// Verify also checks every byte against its seal, and the report that was published against the one that the evidence gives.
func (l Lab) Verify(id, digest string) (Report, error) {
	if lock, err := steady(l.trials()); err == nil { // a copy that cannot be written is not being added to
		defer lock.Release()
	}
	d, err := l.open(id)
	if err != nil {
		return Report{}, err
	}
	names := maps.Clone(d.seals)
	err = fs.WalkDir(os.DirFS(d.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != sealsFile {
			names[name] = ""
		}
		return err
	})
	var problems []string
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if _, err := d.read(name); err != nil {
			problems = append(problems, err.Error())
		}
	}
	r := d.report()
	files, pageErr := published(r)
	if digest != "" && !strings.EqualFold(digest, r.Digest) {
		problems = append(problems, "its digest is "+r.Digest)
	}
	if err = cmp.Or(err, pageErr); err != nil {
		return r, err
	} else if len(problems) > 0 {
		return r, altered(r.ID, problems...)
	}
	for _, name := range []string{reportFile, pageFile} {
		if d.seals[name] != sum(files[name]) {
			return r, altered(r.ID, name+" is not what the evidence gives").
				Then("it was edited, or another version of orch wrote it; `orch trial run` on the trial's file writes it anew")
		}
	}
	return r, nil
}
