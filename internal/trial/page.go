package trial

import (
	"bytes"
	_ "embed"
	"html/template"

	"orch/internal/work"
)

//go:embed page.html
var pageTemplate string

// Page is the report as one HTML file, with no script and nothing to fetch.
func (r Report) Page() ([]byte, error) {
	page, err := template.New("page").Funcs(template.FuncMap{
		"span": Span, "usage": work.Usage.String, "list": work.List,
		"left": func(s Sample, l Lane) float64 {
			from, _ := s.Bar(l)
			return 100 * from
		},
		"width": func(s Sample, l Lane) float64 {
			from, to := s.Bar(l)
			return 100 * (to - from)
		},
	}).Parse(pageTemplate)
	var html bytes.Buffer
	if err == nil {
		err = page.Execute(&html, r)
	}
	return html.Bytes(), err
}
