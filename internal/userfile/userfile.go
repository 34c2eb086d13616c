// Package userfile turns the YAML or JSON that a user wrote into a typed struct.
// It refuses what it could only guess at, and its errors name the file, the line
// and the next step.
//
// A field takes its name from its json tag, in any letter case. A struct with a
// field tagged `userfile:"short"` may be written as that field's value alone, and
// a list of one scalar as that scalar. Null leaves a field unset.
package userfile

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"

	"orch/internal/fault"
)

// File is one of the user's files. After Decode it knows the line of every value.
// One that was never decoded still words errors, for values from flags or tools.
type File struct {
	Name  string     // for messages, or ""
	Code  fault.Code // of every error
	Limit int64      // in bytes

	// Misplaced explains top-level fields that belong in another file.
	Misplaced map[string]string

	lines map[any]int
}

// entry names a value in a map, which has no address of its own.
type entry struct {
	of  any
	key string
}

// Read decodes the file at path, or stdin for "-", into a pointer to a struct.
func (f *File) Read(path string, into any) error {
	text, err := f.ReadText(path)
	if err != nil {
		return err
	}
	return f.Decode(text, into)
}

// Decode fills a pointer to a struct from text. An empty document sets nothing.
func (f *File) Decode(text string, into any) error {
	if strings.HasPrefix(text, "```") {
		return f.Errorf(1, "starts with a Markdown code fence").Then("remove the ``` lines")
	}
	parse := f.parseYAML
	if strings.EqualFold(filepath.Ext(f.Name), ".json") || json.Valid([]byte(text)) {
		parse = f.parseJSON
	}
	root, err := parse(text)
	if err != nil || root == nil || isNull(root) {
		return err
	}
	if err := f.bound(root); err != nil {
		return err
	}
	f.lines = map[any]int{}
	d := decoder{File: f, root: root, shapes: map[reflect.Type]*shape{}}
	return d.value(root, reflect.ValueOf(into).Elem(), "the file")
}

// Line returns where a value was written, given a pointer to the field or list item
// that Decode filled. It is 0 if the file did not set it.
func (f *File) Line(pointer any) int { return f.lines[pointer] }

// KeyLine is Line for one key of a map, given a pointer to the map.
func (f *File) KeyLine(pointer any, key string) int { return f.lines[entry{pointer, key}] }

// Errorf returns an error about a line of the file, or about all of it for line 0.
func (f *File) Errorf(line int, format string, args ...any) *fault.Error {
	where := ""
	if f.Name != "" {
		where = f.Name + ": "
	}
	if line > 0 {
		where += fmt.Sprintf("line %d: ", line)
	}
	return fault.New(f.Code, "%s%s", where, fmt.Sprintf(format, args...))
}
