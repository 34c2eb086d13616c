package userfile

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"orch/internal/work"
)

var (
	anchoredTag = work.Pattern(`^&[\w-]+\s+!`)
	issueNumber = work.Pattern(`^#\d+`)
)

// refuseLostText finds where YAML took part of a value for its own syntax. The `!` of
// `! grep x` leaves no trace in the node, so it looks at the source.
func (f *File) refuseLostText(n *yaml.Node, source *cursor) error {
	text := source.seek(n.Line, n.Column)
	if n.Style&yaml.TaggedStyle != 0 || strings.HasPrefix(text, "!") || n.Anchor != "" && anchoredTag().MatchString(text) {
		return f.Errorf(n.Line, "YAML takes a leading `!` for a tag, and would drop it").Then(quoteIt)
	}
	if n.Kind == yaml.ScalarNode && n.Style == 0 && n.Tag == "!!str" && issueNumber().MatchString(n.LineComment) {
		return f.Errorf(n.Line, "YAML takes %s for a comment, and would drop it", Quote(n.LineComment)).
			Then("%s; for a comment, put a space after the #", quoteIt)
	}
	for _, child := range n.Content {
		if err := f.refuseLostText(child, source); err != nil {
			return err
		}
	}
	return nil
}

// cursor finds nodes in the source. It only moves forward, so a whole walk is linear.
type cursor struct {
	rest         string
	line, column int
}

// seek returns the source from a position on, counting lines and columns as YAML does.
func (c *cursor) seek(line, column int) string {
	for c.rest != "" && (c.line < line || c.line == line && c.column < column) {
		r, size := utf8.DecodeRuneInString(c.rest)
		c.rest = c.rest[size:]
		c.column++
		if r == '\n' || r == '\u0085' || r == '\u2028' || r == '\u2029' || r == '\r' && !strings.HasPrefix(c.rest, "\n") {
			c.line, c.column = c.line+1, 1
		}
	}
	return c.rest
}
