package userfile

import (
	"errors"
	"io"
	"reflect"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"orch/internal/work"
)

const (
	nullTag  = "!!null"
	mergeTag = "!!merge"

	quoteIt = "put the whole value in 'single quotes'"
)

// parseYAML returns the root of the file's one document, or nil if it has none.
func (f *File) parseYAML(text string) (*yaml.Node, error) {
	// The parser refuses these too, but does not say where.
	if i := strings.IndexFunc(text, unprintable); i >= 0 {
		return nil, f.Errorf(lineAt(text, i), "holds a control character").
			Then(`remove it, or write it as an escape such as \e inside "double quotes"`)
	}
	var root *yaml.Node
	for parser := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := parser.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			if i := strings.Index(text, ":\u00a0"); i >= 0 { // as in text pasted from a web page
				return nil, f.Errorf(lineAt(text, i), "not valid YAML: a no-break space follows a colon").Then("replace it with an ordinary space")
			}
			return nil, f.syntaxError(parser, err)
		}
		n := document.Content[0]
		if isNull(n) {
			continue // such as after a closing `---`
		}
		if root != nil {
			return nil, f.Errorf(document.Line, "a second YAML document starts here").Then("remove the `---`, or split the file")
		}
		if err := f.refuseLostText(n, &cursor{rest: text, line: 1, column: 1}); err != nil {
			return nil, err
		}
		root = n
	}
}

func unprintable(r rune) bool {
	return unicode.IsControl(r) && !strings.ContainsRune("\t\n\r\u0085", r) || r == 0xFFFE || r == 0xFFFF
}

var (
	syntaxPrefix = work.Pattern(`^yaml: (line \d+: )?`)
	leftOpen     = work.Pattern(`could not find expected ':'|unexpected end of stream|expected ',' or`)
)

// syntaxError places the parser's complaint. Its message often names the line before
// the start of the enclosing block, so the line comes from its own unexported marks.
func (f *File) syntaxError(parser *yaml.Decoder, err error) error {
	problem := syntaxPrefix().ReplaceAllString(err.Error(), "")
	mark := []string{"parser", "parser", "problem_mark", "line"}
	switch {
	case leftOpen().MatchString(problem):
		mark[2] = "context_mark"
	case strings.HasPrefix(problem, "unknown anchor"):
		mark = []string{"parser", "event", "start_mark", "line"}
	}
	v := reflect.ValueOf(parser)
	for _, name := range mark {
		if v = reflect.Indirect(v); v.Kind() == reflect.Struct {
			v = v.FieldByName(name)
		}
	}
	line := 0
	if v.CanInt() {
		line = int(v.Int()) + 1
	}
	return f.Errorf(line, "not valid YAML: %s", problem).
		Then("indent with spaces and close every quote and bracket; if a value holds `: ` or starts with punctuation, %s", quoteIt)
}
