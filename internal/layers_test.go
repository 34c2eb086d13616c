package internal_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const architecture = "../docs/architecture.md"

// layers returns the names in the first column of the table of packages, in order.
func layers(t *testing.T) (names []string) {
	t.Helper()
	page, err := os.ReadFile(architecture)
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## Packages\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, cell := range regexp.MustCompile("(?m)^\\| `([^|]*)` \\|").FindAllStringSubmatch(section, -1) {
		names = append(names, strings.Split(cell[1], "`, `")...)
	}
	return names
}

// imports maps each package to those of this module that it imports, on any system. Tests do not count.
func imports(t *testing.T) map[string][]string {
	t.Helper()
	short := func(dir string) string { return strings.TrimPrefix(dir, "internal/") }
	all := map[string][]string{}
	for _, top := range []string{"internal", "taskcontrol"} {
		err := fs.WalkDir(os.DirFS(".."), top, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "/testdata/") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), "../"+name, nil, parser.ImportsOnly)
			if err != nil {
				return err
			}
			pkg := short(path.Dir(name))
			found := all[pkg]
			for _, spec := range file.Imports {
				if other, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "orch/"); ours && !slices.Contains(found, short(other)) {
					found = append(found, short(other))
				}
			}
			all[pkg] = found
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return all
}

func TestDependenciesPointDown(t *testing.T) {
	names := layers(t)
	unmatched := slices.Clone(names)
	rank := func(pkg string) int {
		if i := slices.Index(names, pkg); i >= 0 {
			return i
		}
		return slices.Index(names, path.Dir(pkg)+"/…")
	}
	for pkg, others := range imports(t) {
		own := rank(pkg)
		if own < 0 {
			t.Errorf("%s is not in the table of packages in %s", pkg, architecture)
			continue
		}
		unmatched = slices.DeleteFunc(unmatched, func(name string) bool { return name == names[own] })
		for _, other := range others {
			if rank(other) <= own {
				t.Errorf("%s imports %s, which does not come after it in %s", pkg, other, architecture)
			}
		}
	}
	if len(unmatched) > 0 {
		t.Errorf("%s lists packages that do not exist: %s", architecture, unmatched)
	}
}
