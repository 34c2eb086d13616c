package render

import (
	"cmp"
	"strings"

	"github.com/dustin/go-humanize"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/work"
)

// Digest gives each command as it would be typed with the words in place of "orch".
func Digest(out *console.Screen, d api.Digest, orch string) {
	if len(d.Needs) == 0 {
		out.Printf("Nothing needs you.\n")
	} else {
		out.Printf("%s\n", console.Bold.Paint("Needs you"))
	}
	const most = 20
	var rows []console.Row
	for _, n := range d.Needs[:min(len(d.Needs), most)] {
		rows = append(rows, console.Row{Need(n), cmp.Or(n.Task, n.Run), work.Headline(n.Text, 200)}, console.Row{"", "", console.Dim.Paint(rehome(n.Next, orch))})
	}
	if out.Table("  ", rows); len(d.Needs) > most {
		out.Printf("  and %s more\n", len(d.Needs)-most)
	}

	if rows = nil; len(d.News) > 0 && d.Looked.IsZero() {
		out.Printf("\n%s\n", console.Bold.Paint("So far"))
	} else if len(d.News) > 0 {
		out.Printf("\n%s\n", console.Bold.Paint("Since you looked, "+humanize.Time(d.Looked)))
	}
	if d.More > 0 {
		out.Printf("  %s, and then:\n", work.Count(d.More, "earlier task"))
	}
	for _, t := range d.News {
		rows = append(rows, console.Row{State(t.State), t.Key, work.Headline(t.Reason, 200)})
	}
	if out.Table("  ", rows); d.Busy > 0 {
		out.Printf("\n%s under way.\n", work.Count(d.Busy, "task"))
	}
}

func rehome(command, orch string) string {
	if rest, ok := strings.CutPrefix(command, "orch "); ok {
		return orch + " " + rest
	}
	return command
}
