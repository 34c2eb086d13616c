package trial

import (
	"bytes"
	_ "embed"
	"fmt"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"orch/internal/work"
)

//go:embed page.css
var pageStyle string

// Page is the report as one HTML file, with no script and nothing to fetch.
// It is not made with html/template, whose reflection would keep every exported method in the binary.
func (r Report) Page() ([]byte, error) {
	c, title, verdict := r.Campaign, "Trial "+r.ID, "The comparison is withheld: "+r.Withheld+"."
	if c.Name != "" {
		title += ": " + c.Name
	}
	if r.Comparison != nil {
		verdict = r.Comparison.Text
	}
	var children []string
	for _, child := range c.Children {
		children = append(children, fmt.Sprint(child))
	}
	var page bytes.Buffer
	err := h.Doctype(h.HTML(h.Lang("en"),
		h.Meta(h.Charset("utf-8")),
		h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
		g.Raw(`<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`),
		h.TitleEl(g.Text("Trial "+r.ID)),
		h.StyleEl(g.Raw(pageStyle)),
		h.H1(g.Text(title)),
		h.P(h.Class("dim"), g.Textf("Root: %s. Up to %d children, from %s. Each sample has up to %s.", c.Root, c.MaxChildren, strings.Join(children, ", "), c.Budget)),
		h.P(h.Class("verdict"), g.Text(verdict)),
		h.Table(
			h.THead(h.Tr(h.Td(), g.Map(r.Arms, func(a ArmReport) g.Node { return h.Th(h.Scope("col"), g.Text(string(a.Arm))) }))),
			g.Map(r.Figures(), func(row []string) g.Node { return h.Tr(h.Th(h.Scope("row"), g.Text(row[0])), each(h.Td, row[1:])) })),
		h.P(h.Small(g.Text("Ranges are 95% intervals. They hold for these problems, and say nothing of others."))),
		h.Div(h.Class("arms"), g.Map(r.Arms, ArmReport.node)),
		h.H2(g.Text("Problems")),
		g.Map(c.Problems, Problem.node),
		h.P(h.Small(g.Text("Check this with "), h.Code(g.Textf("orch trial verify %s --digest %s", r.ID, r.Digest)))),
	)).Render(&page)
	return page.Bytes(), err
}

func (a ArmReport) node() g.Node {
	return h.Section(
		h.H2(g.Textf("The %s arm", a.Arm)), g.Map(a.Samples, Sample.node),
		g.If(len(a.Faults) > 0, h.H2(g.Text("Tries that met a fault"))), g.Map(a.Faults, Sample.node))
}

func (p Problem) node() g.Node {
	return folded(p.Key+", from "+p.Base, h.Pre(g.Text(p.Task)),
		h.P(g.Text("Verifier: "), h.Code(g.Text(p.Verifier.Run)), g.Text(", with "+work.List(p.Verifier.Files))))
}

func (s Sample) node() g.Node {
	facts := s.Facts()
	return h.Article(
		h.H3(g.Text(s.Name+" "), h.Span(h.Class("outcome "+string(s.Outcome)), g.Text(string(s.Outcome)))),
		h.P(g.Text(s.Reason)),
		g.If(len(s.Lanes) > 0, h.P(h.Class("dim"), g.Textf("%s; %s", Span(s.Seconds), s.Usage))),
		g.Map(s.Lanes, s.laneNode),
		g.If(len(facts) > 0, h.Ul(each(h.Li, facts))),
		g.If(s.Verifier != "", folded("The verifier's output", h.Pre(g.Text(s.Verifier)))))
}

func (s Sample) laneNode(l Lane) g.Node {
	did, files := h.Small(g.Text(" unused")), h.Ul(each(h.Li, l.Files))
	if l.ran() {
		from, to := s.Bar(l)
		when := Span(l.Start) + " to " + Span(l.End)
		did = g.Group{
			h.Div(h.Class("track"), h.Role("img"), h.Aria("label", "from "+when),
				h.Div(h.Class("bar"), h.Style(fmt.Sprintf("margin-left: %.1f%%; width: %.1f%%", 100*from, 100*(to-from))))),
			h.Small(g.Textf("%s; %s; %s", when, l.Did(), l.Usage)),
		}
	}
	return h.Div(h.Class("lane"), h.B(g.Text(l.Name)), h.Span(h.Class("dim"), g.Textf(" %s", l.Identity)), did,
		g.If(l.Brief != "", folded("Brief and files", h.Pre(g.Text(l.Brief)), files)),
		g.If(l.Brief == "" && len(l.Files) > 0, folded("Files", files)))
}

func folded(summary string, content ...g.Node) g.Node {
	return h.Details(h.Summary(g.Text(summary)), g.Group(content))
}

// each puts every text in an element of its own.
func each(element func(...g.Node) g.Node, texts []string) g.Node {
	return g.Map(texts, func(text string) g.Node { return element(g.Text(text)) })
}
