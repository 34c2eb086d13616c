package work

import "cmp"

// Usage is what an agent says it has used. What it does not say is unknown, not zero.
type Usage struct {
	Known        bool     `json:"known"`
	InputTokens  int64    `json:"input_tokens"` // cached ones included
	OutputTokens int64    `json:"output_tokens"`
	CostUSD      *float64 `json:"cost_usd"`
	Login        string   `json:"login,omitempty"`    // the one that pays, in words that hold no secret
	Estimate     bool     `json:"estimate,omitempty"` // a subscription pays, so the cost is only what an API key would have
}

// Plus adds two usages. The cost is that of those which have one.
func (u Usage) Plus(more Usage) Usage {
	u.Known, u.Login, u.Estimate = u.Known || more.Known, cmp.Or(more.Login, u.Login), u.Estimate || more.Estimate
	u.InputTokens += more.InputTokens
	u.OutputTokens += more.OutputTokens
	switch {
	case u.CostUSD == nil:
		u.CostUSD = more.CostUSD
	case more.CostUSD != nil:
		u.CostUSD = new(*u.CostUSD + *more.CostUSD)
	}
	return u
}
