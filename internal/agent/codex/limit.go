package codex

import (
	"cmp"
	"strings"
	"time"

	"orch/internal/agent"
)

// rateLimits are the windows of a subscription, as of the latest reply.
type rateLimits struct{ Primary, Secondary agent.Window }

// update keeps a window that an update leaves out, since Codex's are sparse.
func (l *rateLimits) update(now rateLimits) {
	l.Primary, l.Secondary = cmp.Or(now.Primary, l.Primary), cmp.Or(now.Secondary, l.Secondary)
}

// reset is when the last of the full windows opens again, or zero. The error
// itself gives the time only as prose, to the minute and with no zone.
func (l rateLimits) reset() time.Time {
	var latest int64
	for _, w := range []agent.Window{l.Primary, l.Secondary} {
		if w.UsedPercent >= 100 {
			latest = max(latest, w.ResetsAt)
		}
	}
	return agent.ResetTime(latest)
}

// isPlanLimit reads the message too, lest an account with no credit wait for a reset that never comes.
func (p problem) isPlanLimit() bool {
	return p.CodexErrorInfo == "usageLimitExceeded" && strings.Contains(p.Message, "limit")
}

// isTheModels reports whether the model ran out of context, was refused or was cut short. Codex gives the last only as prose.
func (p problem) isTheModels() bool {
	switch p.CodexErrorInfo {
	case "contextWindowExceeded", "cyberPolicy", "bioPolicy", "misalignmentPolicyViolation":
		return true
	}
	return strings.Contains(p.String(), "reason: max_output_tokens") || strings.Contains(p.String(), "reason: content_filter")
}
