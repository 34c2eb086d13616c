package work

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
)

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

// Tokens is the count that a budget goes by.
func (u Usage) Tokens() int64 { return u.InputTokens + u.OutputTokens }

// Cost is as much of the cost as is known.
func (u Usage) Cost() float64 {
	if u.CostUSD == nil {
		return 0
	}
	return *u.CostUSD
}

// Label follows a cost that nobody is billed.
func (u Usage) Label() string {
	if u.Estimate {
		return " (an estimate)"
	}
	return ""
}

// Brief is the cost or, where that is unknown, the tokens, in a few characters. It is "" if both are.
func (u Usage) Brief() string {
	switch {
	case u.CostUSD != nil:
		return Dollars(*u.CostUSD)
	case u.Tokens() > 0:
		return strings.ReplaceAll(humanize.SIWithDigits(float64(u.Tokens()), 0, ""), " ", "") + " tok"
	}
	return ""
}

// Latest merges two totals of one worker. Word of them can come out of order, and no count ever falls.
func (u Usage) Latest(other Usage) Usage {
	u.Known, u.InputTokens, u.OutputTokens = u.Known || other.Known, max(u.InputTokens, other.InputTokens), max(u.OutputTokens, other.OutputTokens)
	if u.CostUSD == nil || other.Cost() > u.Cost() {
		u.CostUSD = other.CostUSD
	}
	if other.Login != "" {
		u.Login, u.Estimate = other.Login, other.Estimate
	}
	return u
}

// Since is what a total has gained on an earlier one. A cost that has not risen is not known to be nothing.
func (u Usage) Since(earlier Usage) Usage {
	more := Usage{InputTokens: u.InputTokens - earlier.InputTokens, OutputTokens: u.OutputTokens - earlier.OutputTokens, Login: u.Login, Estimate: u.Estimate}
	if cost := u.Cost() - earlier.Cost(); cost > 0 {
		more.CostUSD = &cost
	}
	more.Known = more.Tokens() > 0 || more.CostUSD != nil
	return more
}

// Spend is what one agent has used on one task.
type Spend struct {
	Task  string `json:"task"`
	Agent string `json:"agent"`
	Usage
}

func (u Usage) String() string {
	if !u.Known {
		return "unknown"
	}
	tokens, cost := fmt.Sprintf("%d tokens in, %d out", u.InputTokens, u.OutputTokens), "cost unknown"
	if u.Tokens() == 0 {
		tokens = "tokens unknown"
	}
	if u.CostUSD != nil {
		cost = Dollars(*u.CostUSD) + u.Label()
	}
	return tokens + ", " + cost
}
