package api

import (
	"fmt"

	"orch/internal/work"
)

// Operations on the ledger.
var (
	AddPoint = define[PointRequest, work.Point](Info{
		Name: "ledger_add", Roles: leaders, Effect: Changes,
		Summary: "Add an open point to the ledger, or a decision",
		Tools:   chair("Record an open point or, with its resolution, a decision. Later workers are shown both."),
	})
	ResolvePoint = define[ResolveRequest, work.Point](Info{
		Name: "ledger_resolve", Roles: leaders, Effect: Changes,
		Summary: "Settle an open point, making it a decision",
		Tools:   chair("Settle an open point."),
	})
	ListPoints = define[LedgerRequest, Points](Info{
		Name: "ledger_list", Roles: anyone,
		Summary: "List the open points and decisions",
	})
)

// PointRequest adds to the ledger.
type PointRequest struct {
	Text       string `json:"text"`
	Resolution string `json:"resolution,omitempty"`
}

// ResolveRequest settles a point.
type ResolveRequest struct {
	ID         string `json:"id"`
	Resolution string `json:"resolution"`
}

// LedgerRequest lists the ledger, or only its open points.
type LedgerRequest struct {
	Open bool `json:"open,omitempty"`
}

// Points is a list of the ledger's entries.
type Points struct {
	Points []work.Point `json:"points"`
}

// Unsettled describes a list of open points.
func (p Points) Unsettled() string {
	names := make([]string, len(p.Points))
	for i, point := range p.Points {
		names[i] = fmt.Sprintf("%s (%s)", point.ID, work.Headline(point.Text, 60))
	}
	return fmt.Sprintf("the ledger has %s: %s", work.Count(len(names), "open point"), work.List(names))
}
