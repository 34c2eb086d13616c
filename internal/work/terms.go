package work

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"orch/internal/fault"
)

// Defaults and bounds of Terms.
const (
	DefaultSeatAttempts = 100
	DefaultCallsAtOnce  = 16
	MaxTools            = 256
	maxCallsAtOnce      = 10_000
	maxCount            = 1_000_000_000
	maxTokens           = 1 << 50
)

// The flags of the limits that get used up, by which those are named.
const (
	FlagAttempts = "max-attempts"
	FlagTokens   = "max-tokens"
	FlagCost     = "max-cost"
	FlagWrites   = "max-write-calls"
	FlagExpires  = "expires"
)

// Terms are what a Mandate allows. A nil limit is no limit.
type Terms struct {
	MaxAttempts   *int64     `json:"max_attempts"`
	MaxWorkers    *int64     `json:"max_workers"` // at once
	MaxTokens     *int64     `json:"max_tokens"`  // in and out, cached ones included
	MaxCost       *float64   `json:"max_cost_usd"`
	MaxUsage      *int64     `json:"max_usage_percent"` // of a provider's window
	ExpiresAt     *time.Time `json:"expires_at"`
	Tools         []string   `json:"tools"`           // each as SERVER.TOOL
	MaxWriteCalls *int64     `json:"max_write_calls"` // 0 is read-only
	MaxConcurrent *int64     `json:"max_concurrent_calls"`
	Rate          *Rate      `json:"rate"`
}

// Rate bounds the calls in any window of one length.
type Rate struct {
	Count   int64 `json:"count"`
	Seconds int64 `json:"window_sec"`
}

// Window is the length of the Rate's window.
func (r Rate) Window() time.Duration { return time.Duration(r.Seconds) * time.Second }

func (r Rate) String() string {
	return fmt.Sprintf("%d/%s", r.Count, map[int64]string{1: "s", 60: "m", 3600: "h", 86400: "d"}[r.Seconds])
}

// ParseTokens reads a number of tokens such as 500k or 1.5M.
func ParseTokens(text string) (*int64, error) {
	n, unit, err := humanize.ParseSI(strings.NewReplacer("K", "k", "m", "M", "_", "").Replace(text))
	if err != nil || unit != "" || n != math.Trunc(n) && n < 1e3 || n >= math.MaxInt64 {
		return nil, errors.New("give a whole number, such as 500k or 1.5M")
	}
	return new(int64(math.Round(n))), nil
}

// ParseRate reads a rate such as 30/m.
func ParseRate(text string) (*Rate, error) {
	count, unit, _ := strings.Cut(strings.ToLower(text), "/")
	n, err := strconv.ParseInt(count, 10, 64)
	for name, seconds := range map[string]int64{"second": 1, "minute": 60, "hour": 3600, "day": 86400} {
		if err == nil && unit != "" && strings.HasPrefix(name, unit) {
			return &Rate{n, seconds}, nil
		}
	}
	return nil, errors.New("give calls per s, m, h or d, such as 30/m")
}

// Validate refuses a limit that is out of range.
func (t Terms) Validate() error {
	var rate *int64
	if t.Rate != nil {
		rate = &t.Rate.Count
	}
	for _, limit := range []struct {
		flag        string
		value       *int64
		least, most int64
	}{
		{FlagAttempts, t.MaxAttempts, 0, maxCount}, {"max-workers", t.MaxWorkers, 1, maxCount}, {FlagTokens, t.MaxTokens, 1, maxTokens},
		{"max-usage", t.MaxUsage, 1, 100}, {FlagWrites, t.MaxWriteCalls, 0, maxCount},
		{"max-concurrent-calls", t.MaxConcurrent, 1, maxCallsAtOnce}, {"rate", rate, 1, maxCount},
	} {
		if v := limit.value; v != nil && (*v < limit.least || *v > limit.most) {
			return fault.New(fault.Usage, "--%s cannot be %d", limit.flag, *v).Then("pass a number from %d to %d, or leave it out", limit.least, limit.most)
		}
	}
	if t.MaxCost != nil && !(*t.MaxCost > 0 && *t.MaxCost <= maxCount) {
		return fault.New(fault.Usage, "--max-cost cannot be %v", *t.MaxCost).Then("pass an amount in US dollars above 0, such as 5 or 0.50")
	}
	return nil
}

// Over returns the terms, with base's for each that they leave unsaid.
func (t Terms) Over(base Terms) Terms {
	if t.Tools == nil {
		t.Tools = base.Tools
	}
	return Terms{
		MaxAttempts: cmp.Or(t.MaxAttempts, base.MaxAttempts), MaxWorkers: cmp.Or(t.MaxWorkers, base.MaxWorkers),
		MaxTokens: cmp.Or(t.MaxTokens, base.MaxTokens), MaxCost: cmp.Or(t.MaxCost, base.MaxCost), MaxUsage: cmp.Or(t.MaxUsage, base.MaxUsage),
		ExpiresAt: cmp.Or(t.ExpiresAt, base.ExpiresAt), Tools: t.Tools, MaxWriteCalls: cmp.Or(t.MaxWriteCalls, base.MaxWriteCalls),
		MaxConcurrent: cmp.Or(t.MaxConcurrent, base.MaxConcurrent), Rate: cmp.Or(t.Rate, base.Rate),
	}
}

// Dollars writes an amount to the cent or, if it is small, as finely as it needs.
func Dollars(amount float64) string {
	if amount >= 1 {
		return fmt.Sprintf("$%.2f", amount)
	}
	return strings.TrimSuffix(strings.TrimSuffix(fmt.Sprintf("$%.4f", amount), "0"), "0")
}
