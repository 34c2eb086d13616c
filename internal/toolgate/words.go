package toolgate

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A hole stands for the part of a word that only running the line would tell.
// It is a private-use character, so that it survives being parsed again as an inner shell's script.
const hole = "\uf8f0"

const maxValues = 32 // of one variable; beyond that it counts as unknown

func known(word string) bool { return !strings.Contains(word, hole) }

// mayBe reports whether word could turn out to be want.
func mayBe(word, want string) bool {
	head, _, open := strings.Cut(word, hole)
	if !open {
		return word == want
	}
	return strings.HasPrefix(want, head) && strings.HasSuffix(want, word[strings.LastIndex(word, hole)+len(hole):])
}

// has reports whether word is in a list that spaces divide. Such lists cost nothing at start-up.
func has(list, word string) bool {
	if word == "" || !strings.Contains(list, word) {
		return false
	}
	for entry := range strings.FieldsSeq(list) {
		if entry == word {
			return true
		}
	}
	return false
}

// A choice is the value that a variable has in one reading of a statement.
type choice struct {
	name   string
	values []string
	at     int
}

// each calls read once for every combination of values of the variables that it looks up.
func (j *judge) each(read func()) {
	outer := j.choices
	j.choices = nil
	for j.spend(16) {
		read()
		last := len(j.choices) - 1
		for last >= 0 && j.choices[last].at == len(j.choices[last].values)-1 {
			last--
		}
		if last < 0 {
			break
		}
		j.choices = j.choices[:last+1]
		j.choices[last].at++
	}
	j.choices = outer
}

func (j *judge) lookUp(name string) string {
	j.spend(len(j.choices))
	for _, c := range j.choices {
		if c.name == name {
			return c.values[c.at]
		}
	}
	values := j.vars[name]
	switch {
	case len(values) > 0:
		j.choices = append(j.choices, choice{name: name, values: values})
		return values[0]
	case name == "PWD":
		return j.dir
	}
	return hole
}

func (j *judge) set(name string, values ...string) {
	for _, value := range values {
		if has(globalSwitches, strings.ToUpper(name)) && has("1 true yes global", strings.ToLower(value)) {
			j.refuse(name + " makes installs global. Leave it unset, and install into the project instead.")
		}
		old := j.vars[name]
		if len(old) >= maxValues || len(value) > maxPath {
			value = hole
		}
		if !slices.Contains(old, value) {
			j.reassigned = j.reassigned || len(old) > 0
			j.vars[name] = append(old, value)
		}
	}
}

func (j *judge) assign(a *syntax.Assign) {
	switch {
	case a.Name == nil || a.Naked:
	case a.Append || a.Array != nil || a.Index != nil:
		j.set(a.Name.Value, hole)
	default:
		// A value built on itself, as in a loop, would have no end of readings.
		name := a.Name.Value
		outer := j.choices
		j.choices = slices.Insert(slices.Clone(outer), 0, choice{name: name, values: []string{hole}})
		value := j.text(a.Value)
		j.choices = j.choices[1:]
		j.set(name, value)
	}
}

// An expansion collects the fields that words turn into.
type expansion struct {
	fields []string
	field  []byte
	open   bool // a field has begun, though it may be empty
}

func (e *expansion) add(text string) { e.field, e.open = append(e.field, text...), true }

func (e *expansion) end() {
	if e.open {
		e.fields = append(e.fields, string(e.field))
	}
	e.field, e.open = e.field[:0], false
}

func (j *judge) fields(words []*syntax.Word) []string {
	var e expansion
	for _, w := range words {
		j.expand(&e, w.Parts, unquoted)
		e.end()
	}
	return e.fields
}

// text expands a word where the shell neither splits it nor matches files.
func (j *judge) text(w *syntax.Word) string {
	var e expansion
	if w != nil {
		j.expand(&e, w.Parts, whole)
	}
	return string(e.field)
}

func (j *judge) hereDoc(r *syntax.Redirect) string {
	if r.Hdoc == nil {
		return ""
	}
	if end := r.Word.Lit(); end == "" || strings.Contains(end, `\`) {
		return r.Hdoc.Lit() // a quoted delimiter turns expansion off
	}
	var e expansion
	j.expand(&e, r.Hdoc.Parts, document)
	return string(e.field)
}

type quoting int

const (
	unquoted quoting = iota
	whole
	doubleQuoted
	document
)

func (j *judge) expand(e *expansion, parts []syntax.WordPart, q quoting) {
	for i, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			text := p.Value
			if i == 0 && q <= whole && (text == "~" || strings.HasPrefix(text, "~/")) {
				e.add(j.lookUp("HOME"))
				text = text[1:]
			}
			j.spend(len(text))
			e.add(unescape(text, q, i < len(parts)-1))
		case *syntax.SglQuoted:
			j.spend(len(p.Value))
			if p.Dollar {
				e.add(unescapeC(p.Value))
			} else {
				e.add(p.Value)
			}
		case *syntax.DblQuoted:
			e.add("")
			j.expand(e, p.Parts, doubleQuoted)
		case *syntax.ParamExp:
			j.parameter(e, p, q)
		case *syntax.ProcSubst:
			e.add("/dev/fd/" + hole)
		default:
			e.add(hole)
		}
	}
}

func (j *judge) parameter(e *expansion, p *syntax.ParamExp, q quoting) {
	value := hole
	// Only $name and ${name} are followed: any operator makes the expression longer.
	if p.Param != nil && p.Index == nil && (p.Short || int(p.End().Offset()-p.Pos().Offset()) == len(p.Param.Value)+len("${}")) {
		value = j.lookUp(p.Param.Value)
	}
	if !j.spend(len(value)) {
		return
	}
	if q != unquoted {
		e.add(value)
		return
	}
	if ifs := strings.Join(j.vars["IFS"], ""); !known(ifs) || strings.ContainsAny(value, ifs) {
		value = hole
	}
	for _, r := range value {
		switch r {
		case ' ', '\t', '\n':
			e.end()
		case '*', '?', '[':
			e.add(hole)
		default:
			e.add(string(r))
		}
	}
}

// unescape drops backslashes, and leaves holes for patterns and braces. More says that the word goes on.
func unescape(text string, q quoting, more bool) string {
	if !strings.ContainsAny(text, `\*?[{`) {
		return text
	}
	var out strings.Builder
	lastBracket, lastBrace := strings.LastIndexByte(text, ']'), strings.LastIndexByte(text, '}')
	list := strings.Contains(text, ",") || strings.Contains(text, "..")
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text) && (q <= whole || strings.IndexByte("$`\\\n", text[i+1]) >= 0 || q == doubleQuoted && text[i+1] == '"'):
			if i++; text[i] != '\n' {
				out.WriteByte(text[i])
			}
		case q != unquoted:
			out.WriteByte(c)
		case c == '[' && lastBracket > i:
			out.WriteString(hole)
			i = lastBracket
		case c == '{' && lastBrace > i && list:
			out.WriteString(hole)
			i = lastBrace
		case c == '*' || c == '?' || more && (c == '[' || c == '{' && lastBrace < i):
			out.WriteString(hole)
		default:
			out.WriteByte(c)
		}
	}
	return out.String()
}

// unescapeC reads the inside of $'…'. Escapes that Go lacks make the rest unknown.
func unescapeC(text string) string {
	var out strings.Builder
	for text != "" {
		r, _, rest, err := strconv.UnquoteChar(text, '\'')
		if err != nil || r == 0 {
			return out.String() + hole
		}
		out.WriteRune(r)
		text = rest
	}
	return out.String()
}
