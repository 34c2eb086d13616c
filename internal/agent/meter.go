package agent

import "orch/internal/work"

// UnknownLogin stands for the login of an agent that does not say which one pays.
const UnknownLogin = "unknown login"

// Higher returns the greater of each count, with a's login. It joins two tallies of the same calls, either of which may lag.
func Higher(a, b work.Usage) work.Usage {
	a.Known = a.Known || b.Known
	a.InputTokens, a.OutputTokens = max(a.InputTokens, b.InputTokens), max(a.OutputTokens, b.OutputTokens)
	if a.CostUSD == nil || b.CostUSD != nil && *b.CostUSD > *a.CostUSD {
		a.CostUSD = b.CostUSD
	}
	return a
}

// Subscription words a Usage.Login for a plan, and for the account's address if there is one.
func Subscription(plan, email string) string {
	if email != "" {
		email = " (" + email + ")"
	}
	return work.Headline(plan+" subscription"+email, 200)
}
