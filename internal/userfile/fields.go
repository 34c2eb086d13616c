package userfile

import (
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// shape is how a struct is written in a file.
type shape struct {
	names []string
	index map[string]int
	short string // the field that a lone value fills, if any
}

func (d decoder) shapeOf(t reflect.Type) *shape {
	if s := d.shapes[t]; s != nil {
		return s
	}
	s := &shape{index: map[string]int{}}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		s.names, s.index[name] = append(s.names, name), field.Index[0]
		if field.Tag.Get("userfile") == "short" {
			s.short = name
		}
	}
	d.shapes[t] = s
	return s
}

func (d decoder) fields(n *yaml.Node, v reflect.Value, name string) error {
	s := d.shapeOf(v.Type())
	if n.Kind != yaml.MappingNode {
		if s.short == "" {
			return d.Errorf(n.Line, "%s must be a set of fields, not %s", name, describe(n)).
				Then("write each as `name: value`; the fields are %s", strings.Join(s.names, ", "))
		}
		field := v.Field(s.index[s.short])
		d.lines[field.Addr().Interface()] = n.Line
		return d.value(n, field, name)
	}
	pairs, err := d.pairs(n, strings.ToLower)
	if err != nil {
		return err
	}
	for _, p := range pairs {
		name := strings.ToLower(p.key)
		i, known := s.index[name]
		if !known {
			return d.unknown(n, p, s)
		}
		if isNull(p.value) {
			continue
		}
		d.lines[v.Field(i).Addr().Interface()] = p.line
		if err := d.value(p.value, v.Field(i), name); err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) unknown(n *yaml.Node, p pair, s *shape) error {
	if why := d.Misplaced[strings.ToLower(p.key)]; why != "" && n == d.root {
		return d.Errorf(p.line, "%s does not belong in this file", Quote(p.key)).Then("%s", why)
	}
	next := "the fields here are " + strings.Join(s.names, ", ")
	if near := Nearest(p.key, s.names); near != "" {
		next = "did you mean " + Quote(near) + "?"
	}
	if s.short != "" {
		next = "if this is text that holds `: `, " + quoteIt + "; otherwise, " + next
	}
	return d.Errorf(p.line, "unknown field %s", Quote(p.key)).Then("%s", next)
}

type pair struct {
	key   string
	line  int
	value *yaml.Node
}

// pairs lists a mapping's own pairs, then those from `<<` that they do not override.
// Two keys are the same if fold makes them equal.
func (d decoder) pairs(n *yaml.Node, fold func(string) string) ([]pair, error) {
	var pairs []pair
	var merged []*yaml.Node
	seen := map[string]int{}
	for i := 0; i < len(n.Content); i += 2 {
		key, line, value := unalias(n.Content[i]), n.Content[i].Line, n.Content[i+1]
		if key.Kind != yaml.ScalarNode {
			return nil, d.Errorf(line, "a name cannot be %s", describe(key)).Then("if this is text, %s", quoteIt)
		}
		if first, repeated := seen[fold(key.Value)]; repeated {
			return nil, d.Errorf(line, "%s is already set on line %d", Quote(key.Value), first).
				Then("remove one of them, or start a new item with `- `")
		}
		seen[fold(key.Value)] = line
		switch {
		case key.Tag != mergeTag:
			pairs = append(pairs, pair{key.Value, line, value})
		case unalias(value).Kind == yaml.SequenceNode:
			merged = unalias(value).Content
		default:
			merged = []*yaml.Node{value}
		}
	}
	for _, source := range merged {
		if unalias(source).Kind != yaml.MappingNode {
			return nil, d.Errorf(source.Line, "`<<` cannot merge %s", describe(unalias(source))).Then("give it an alias of a set of fields")
		}
		more, err := d.pairs(unalias(source), fold)
		if err != nil {
			return nil, err
		}
		for _, p := range more {
			if _, overridden := seen[fold(p.key)]; !overridden {
				seen[fold(p.key)] = p.line
				pairs = append(pairs, p)
			}
		}
	}
	return pairs, nil
}
