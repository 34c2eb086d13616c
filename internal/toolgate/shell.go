package toolgate

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxLine  = 256 << 10
	maxDepth = 24      // of wrappers and inner shells
	maxWork  = 4 << 20 // roughly bytes handled, since loops and variables multiply a short line

	tooComplex = "This line is too long or too deeply nested to check. Split it into simpler commands, and write large files with a file tool."
)

// Command judges a line of shell, in bash's syntax, that would run in dir.
func (g Gate) Command(dir, line string) string {
	if len(line) > maxLine {
		return tooComplex
	}
	dir = cmp.Or(dir, g.Tree)
	j := judge{Gate: g, links: links{}, vars: map[string][]string{
		"HOME": {cmp.Or(g.Home, hole)}, "TMPDIR": {cmp.Or(g.Temp, hole)},
	}}
	for _, s := range g.Settings {
		if s = j.links.resolve(s); s != "" {
			j.settings = append(j.settings, s)
		}
	}
	j.dir = dir
	j.script(line)
	// A loop or a function can see a value that is assigned further down.
	if j.reassigned {
		j.dir = dir
		j.script(line)
	}
	return j.refusal
}

// A judge reads one line, and keeps its first refusal.
type judge struct {
	Gate
	refusal     string
	depth, work int

	dir, oldDir string
	settings    []string // Settings, resolved
	links       links

	vars       map[string][]string // every value that a variable may have, whichever branches run
	reassigned bool
	choices    []choice
}

func (j *judge) refuse(why string) { j.refusal = cmp.Or(j.refusal, why) }

// spend reports whether to go on.
func (j *judge) spend(work int) bool {
	if j.work += work; j.work > maxWork || j.depth > maxDepth {
		j.refuse(tooComplex)
	}
	return j.refusal == ""
}

func (j *judge) script(text string) {
	j.depth++
	defer func() { j.depth-- }()
	if !j.spend(len(text) + 64) {
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		j.refuse(fmt.Sprintf("This line cannot be parsed (%s). Rewrite it as plain bash, and check its quotes.", show(err.Error())))
		return
	}
	syntax.Walk(file, j.visit)
}

// child judges a script that another shell runs, whose cd does not last.
func (j *judge) child(text string) {
	dir := j.dir
	j.script(text)
	j.dir = dir
}

func (j *judge) subshell(stmts []*syntax.Stmt) {
	dir := j.dir
	for _, s := range stmts {
		syntax.Walk(s, j.visit)
	}
	j.dir = dir
}

func (j *judge) visit(node syntax.Node) bool {
	if !j.spend(1) {
		return false
	}
	switch n := node.(type) {
	case *syntax.Stmt:
		j.each(func() { j.statement(n) })
	case *syntax.Subshell:
		j.subshell(n.Stmts)
		return false
	case *syntax.CmdSubst:
		j.subshell(n.Stmts)
		return false
	case *syntax.DeclClause:
		j.declare(n)
	case *syntax.WordIter:
		var values []string
		j.each(func() { values = append(values, j.fields(n.Items)...) })
		if len(values) == 0 {
			values = []string{hole}
		}
		j.set(n.Name.Value, values...)
	case *syntax.ParamExp:
		if n.Param != nil && n.Exp != nil && (n.Exp.Op == syntax.AssignUnset || n.Exp.Op == syntax.AssignUnsetOrNull) {
			j.set(n.Param.Value, hole)
		}
	}
	return true
}

func (j *judge) statement(s *syntax.Stmt) {
	var c call
	for _, r := range s.Redirs {
		stdin := r.N == nil || r.N.Value == "0"
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			if stdin {
				c.input, c.hasInput = j.hereDoc(r), true
			}
		case syntax.WordHdoc:
			if stdin {
				c.input, c.hasInput = j.text(r.Word), true
			}
		case syntax.RdrIn, syntax.DplIn:
			if stdin {
				c.input, c.hasInput = "", r.Op == syntax.RdrIn && !isStream(j.text(r.Word))
			}
		default:
			for _, target := range j.fields([]*syntax.Word{r.Word}) {
				if r.Op != syntax.DplOut || strings.Trim(target, "0123456789-") != "" {
					j.guard(target, false)
				}
			}
		}
	}
	if expr, ok := s.Cmd.(*syntax.CallExpr); ok {
		c.args = j.fields(expr.Args)
		for _, a := range expr.Assigns {
			j.assign(a)
		}
		j.run(c)
	}
}

func (j *judge) declare(d *syntax.DeclClause) {
	for _, a := range d.Args {
		j.each(func() {
			if a.Name != nil {
				j.assign(a)
			} else if name, value, ok := strings.Cut(j.text(a.Value), "="); ok {
				j.set(name, value)
			}
		})
	}
}

// A call is one program with its arguments.
type call struct {
	args     []string
	input    string // the text of a here-document or here-string
	hasInput bool   // standard input is that text or a file, and so no pipe

	// A prefix such as "npx jest" matches a wrapper, and speaks for the command inside it too.
	listed, allowed prefix
}

// A prefix is an entry of Only or Allowed, with the words of the call that follow it.
type prefix struct{ words, rest []string }

func (p prefix) found() bool { return len(p.words) > 0 }

func (j *judge) run(c call) {
	j.depth++
	defer func() { j.depth-- }()
	if len(c.args) == 0 || !j.spend(64+16*len(c.args)) {
		return
	}
	name := program(c.args[0])
	if !known(name) {
		j.refuse("The program that this line runs cannot be told from the line itself. Write its name out, without a variable, substitution or pattern.")
		return
	}
	if len(j.Only) > 0 && !c.listed.found() {
		for _, p := range prefixes(j.Only, c.args) {
			if len(p.words) > len(c.listed.words) {
				c.listed = p
			}
		}
		if !c.listed.found() && !has(harmless, c.args[0]) && (name != "orch" || !filepath.IsAbs(c.args[0])) {
			j.refuse(j.unlisted(c))
		}
	}
	for _, p := range prefixes(j.Allowed, c.args) {
		if !c.allowed.found() || c.allowed.smuggles() || !p.smuggles() && len(p.rest) < len(c.allowed.rest) {
			c.allowed = p
		}
	}
	j.applyRules(name, c)
	if !j.unwrap(name, c) {
		j.guardArguments(name, c.args[1:])
	}
}

func prefixes(entries, args []string) (found []prefix) {
	for _, entry := range entries {
		if words := strings.Fields(entry); len(words) > 0 && len(words) <= len(args) && slices.Equal(words, args[:len(words)]) {
			found = append(found, prefix{words, args[len(words):]})
		}
	}
	return found
}

// inner judges the command that c wraps.
func (j *judge) inner(c call, args []string) {
	for _, p := range []*prefix{&c.listed, &c.allowed} {
		if len(p.rest) >= len(args) {
			*p = prefix{}
		}
	}
	c.args = args
	j.run(c)
}

// program is the name by which the tables know a program. It is lower case because macOS ignores case.
func program(path string) string {
	name := strings.ToLower(path[strings.LastIndexByte(path, '/')+1:])
	if bare := strings.TrimRight(name, "0123456789."); has("python pypy pip", bare) {
		return bare
	}
	return name
}

func isStream(path string) bool {
	path = filepath.Clean(path)
	return path == "-" || path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/")
}

// show makes words fit for a refusal.
func show(words ...string) string {
	text := strings.ReplaceAll(strings.Join(words, " "), hole, "…")
	if len(text) > 120 {
		text = text[:120] + "…"
	}
	return strings.Join(strings.Fields(strings.ToValidUTF8(text, "")), " ")
}
