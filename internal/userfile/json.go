package userfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parseJSON builds the nodes that YAML would. The YAML parser cannot do it, because
// it refuses some valid JSON, such as surrogate pairs.
func (f *File) parseJSON(text string) (*yaml.Node, error) {
	if e, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		return nil, f.Errorf(lineAt(text, max(int(e.Offset)-1, 0)), "not valid JSON: %v", e).
			Then("fix it there or just before; JSON has no comments or trailing commas")
	}
	tokens := json.NewDecoder(strings.NewReader(text))
	tokens.UseNumber()

	document := &yaml.Node{}
	open := []*yaml.Node{document}
	line, offset, nodes := 1, int64(0), 0
	for len(open) > 1 || len(document.Content) == 0 {
		token, err := tokens.Token()
		if err != nil {
			return nil, f.Errorf(line, "not valid JSON: %v", err).Then("fix it there or just after")
		}
		line += strings.Count(text[offset:tokens.InputOffset()], "\n")
		offset = tokens.InputOffset()
		if token == json.Delim('}') || token == json.Delim(']') {
			open = open[:len(open)-1]
			continue
		}
		if nodes++; nodes > maxNodes {
			return nil, f.tooMany(line)
		}
		n, parent := jsonNode(token, line), open[len(open)-1]
		parent.Content = append(parent.Content, n)
		if n.Kind != yaml.ScalarNode {
			open = append(open, n)
		}
	}
	return document.Content[0], nil
}

func jsonNode(token json.Token, line int) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: line}
	switch token {
	case json.Delim('{'):
		n.Kind = yaml.MappingNode
	case json.Delim('['):
		n.Kind = yaml.SequenceNode
	case nil:
		n.Tag = nullTag
	default:
		n.Value = fmt.Sprint(token)
	}
	return n
}
