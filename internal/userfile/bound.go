package userfile

import "go.yaml.in/yaml/v3"

// The bounds on a document once its aliases are written out.
const (
	maxNodes  = 2_000_000
	maxDepth  = 64
	maxGrowth = 2 // times the file's own limit in bytes
)

// extent is the size of a node with its aliases written out.
type extent struct {
	nodes, depth int
	bytes        int64
}

// bound refuses a document that is too big or deep to decode. It measures each
// anchor once, so the cost follows the file and not what the file expands to.
func (f *File) bound(root *yaml.Node) error {
	_, err := f.measure(root, map[*yaml.Node]extent{})
	return err
}

func (f *File) measure(n *yaml.Node, anchors map[*yaml.Node]extent) (extent, error) {
	if n.Kind == yaml.AliasNode {
		e, complete := anchors[n.Alias]
		if !complete {
			return e, f.Errorf(n.Line, "alias *%s is inside its own anchor", n.Value).Then("remove the alias")
		}
		return e, nil
	}
	total := extent{nodes: 1, depth: 1, bytes: int64(len(n.Value))}
	for _, child := range n.Content {
		e, err := f.measure(child, anchors)
		if err != nil {
			return e, err
		}
		total = extent{nodes: total.nodes + e.nodes, depth: max(total.depth, e.depth+1), bytes: total.bytes + e.bytes}
		switch {
		case total.nodes > maxNodes:
			return e, f.tooMany(child.Line)
		case total.bytes > maxGrowth*f.Limit:
			return e, f.Errorf(child.Line, "aliases expand to more than %s", Size(maxGrowth*f.Limit)).
				Then("repeat less text, or split the file")
		case total.depth > maxDepth:
			return e, f.Errorf(child.Line, "values are nested more than %d deep", maxDepth).Then("nest them less")
		}
	}
	if n.Anchor != "" {
		anchors[n] = total
	}
	return total, nil
}

func (f *File) tooMany(line int) error {
	return f.Errorf(line, "expands to more than %d values", maxNodes).Then("use fewer values or aliases, or split the file")
}
