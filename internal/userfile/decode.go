package userfile

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

type decoder struct {
	*File
	root   *yaml.Node
	shapes map[reflect.Type]*shape
}

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return unalias(n).Tag == nullTag }

// value fills v from a node that is not null. Messages call it by name.
func (d decoder) value(n *yaml.Node, v reflect.Value, name string) error {
	n = unalias(n)
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.value(n, v.Elem(), name)
	case reflect.Struct:
		return d.fields(n, v, name)
	case reflect.Map:
		return d.entries(n, v, name)
	case reflect.Slice:
		return d.list(n, v, name)
	default:
		return d.scalar(n, v, name)
	}
}

func (d decoder) scalar(n *yaml.Node, v reflect.Value, name string) error {
	if n.Kind != yaml.ScalarNode {
		return d.Errorf(n.Line, "%s must be a single value, not %s", name, describe(n)).
			Then("give one value; if it is text with brackets or `: `, %s", quoteIt)
	}
	switch v.Kind() {
	case reflect.String:
		if strings.ContainsRune(n.Value, 0) {
			return d.Errorf(n.Line, "%s holds a NUL character", name).Then("remove it")
		}
		v.SetString(n.Value)
	case reflect.Int:
		number, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(n.Value), ".0"))
		if err != nil {
			return d.Errorf(n.Line, "%s must be a whole number, not %s", name, describe(n)).Then("write a number such as 3")
		}
		v.SetInt(int64(number))
	case reflect.Bool:
		switch strings.ToLower(strings.TrimSpace(n.Value)) {
		case "true", "yes", "on":
			v.SetBool(true)
		case "false", "no", "off":
			v.SetBool(false)
		default:
			return d.Errorf(n.Line, "%s must be true or false, not %s", name, describe(n)).Then("write true or false")
		}
	default:
		panic("userfile: cannot decode into " + v.Type().String())
	}
	return nil
}

func (d decoder) list(n *yaml.Node, v reflect.Value, name string) error {
	if n.Kind == yaml.MappingNode {
		return d.Errorf(n.Line, "%s must be a list, not %s", name, describe(n)).Then("start each item with `- `, or list them in [ ]")
	}
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		items = slices.DeleteFunc(slices.Clone(n.Content), isNull)
	}
	// Grown once, because lines are kept by the address of each item.
	v.Grow(len(items))
	v.SetLen(len(items))
	name = "an item of " + name
	for i, item := range items {
		d.lines[v.Index(i).Addr().Interface()] = item.Line
		if err := d.value(item, v.Index(i), name); err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) entries(n *yaml.Node, v reflect.Value, name string) error {
	if n.Kind != yaml.MappingNode {
		return d.Errorf(n.Line, "%s must be names with values, not %s", name, describe(n)).Then("write each as `name: value`")
	}
	pairs, err := d.pairs(n, func(key string) string { return key })
	if err != nil {
		return err
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, p := range pairs {
		if isNull(p.value) {
			continue
		}
		item := reflect.New(v.Type().Elem()).Elem()
		if err := d.value(p.value, item, Quote(p.key)); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(p.key), item)
		d.lines[entry{v.Addr().Interface(), p.key}] = p.line
	}
	return nil
}

func describe(n *yaml.Node) string {
	switch n.Kind {
	case yaml.SequenceNode:
		return "a list"
	case yaml.MappingNode:
		return "a set of fields"
	default:
		return Quote(n.Value)
	}
}
