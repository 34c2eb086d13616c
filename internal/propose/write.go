package propose

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"orch/internal/work"
)

// File is one that a Proposal would write.
type File struct {
	Name    string `json:"name"`
	Content string `json:"content"`
	Exists  bool   `json:"exists"` // it was there already, and is left as it is
	Written bool   `json:"written"`
}

// Files renders the Proposal for a checkout.
func (p Proposal) Files(checkout string) []File {
	files := []File{{Name: work.ConfigFile, Content: p.settings()}}
	if len(p.Includes) > 0 {
		escape := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, ` `, `\ `, "\n", "?")
		var text strings.Builder
		text.WriteString("# Ignored files that orch copies into each tree.\n")
		for _, file := range p.Includes {
			text.WriteString("/" + escape.Replace(file.Value) + "\n")
		}
		files = append(files, File{Name: work.IncludeFile, Content: text.String()})
	}
	for i, f := range files {
		_, err := os.Lstat(filepath.Join(checkout, f.Name))
		files[i].Exists = err == nil
	}
	return files
}

// Write creates the file, unless anything has its name.
func (f *File) Write(checkout string) error {
	file, err := os.OpenFile(filepath.Join(checkout, f.Name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if f.Exists = errors.Is(err, fs.ErrExist); f.Exists {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(f.Content)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name())) // the next init would not replace half of it
	}
	f.Written = true
	return nil
}

func (p Proposal) settings() string {
	var b strings.Builder
	if len(p.Setup) > 0 {
		var commands, inputs, keeps []string
		for _, step := range p.Setup {
			commands, inputs, keeps = append(commands, step.Value), append(inputs, step.Inputs...), append(keeps, step.Keeps...)
		}
		if slices.ContainsFunc(p.Setup, func(s Step) bool { return len(s.Inputs) == 0 }) {
			inputs = nil
		}
		b.WriteString("# Runs in each new tree.\nsetup:\n  run: " + scalar(strings.Join(commands, " && ")) + "\n")
		b.WriteString(list("  # A check tree runs it again only when these change.\n  inputs:\n", "    ", inputs))
		b.WriteString(list("  # What it makes, and a check tree keeps.\n  keeps:\n", "    ", keeps))
		b.WriteString("\n")
	}
	if len(p.Env) > 0 {
		b.WriteString("# Variables for each tree, which has ten ports of its own from $ORCH_PORT.\nenv:\n")
		for _, variable := range p.Env {
			b.WriteString("  " + variable.Value + "\n")
		}
		b.WriteString("\n")
	}
	var checks []string
	for _, c := range p.Checks {
		checks = append(checks, c.Value)
	}
	b.WriteString("# Lines of shell that must exit 0 before any work lands.\n")
	if len(checks) == 0 {
		b.WriteString("checks: []\n")
	}
	return b.String() + list("checks:\n", "  ", checks)
}

func list(heading, indent string, values []string) string {
	if len(values) == 0 {
		return ""
	}
	var b strings.Builder
	for i, value := range values {
		if slices.Index(values, value) == i {
			b.WriteString(indent + "- " + scalar(value) + "\n")
		}
	}
	return heading + b.String()
}

// scalar writes text as one line of YAML.
func scalar(text string) string {
	data, _ := yaml.Marshal(text)
	if line := strings.TrimSuffix(string(data), "\n"); !strings.Contains(line, "\n") {
		return line
	}
	return strconv.Quote(text)
}
