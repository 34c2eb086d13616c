package codex

import (
	"context"
	"strings"

	"orch/internal/agent"
	"orch/internal/work"
)

// accountStatus has no account if the provider needs none of Codex's logins.
type accountStatus struct {
	Account            *struct{ Type, Email, PlanType string }
	RequiresOpenaiAuth *bool
}

// account is empty if Codex does not say. For a subscription it first asks its provider,
// and gives up if the login is refreshed meanwhile.
func (s *session) account(ctx context.Context) (status accountStatus) {
	ctx, cancel := context.WithTimeout(ctx, agent.CheckTimeout)
	defer cancel()
	for range 2 {
		if s.call(ctx, "account/read", struct{}{}, &status) == nil {
			break
		}
	}
	return status
}

// login says who pays for a thread with that provider.
func (status accountStatus) login(provider string) work.Usage {
	a := status.Account
	switch {
	case a == nil && status.RequiresOpenaiAuth != nil && !*status.RequiresOpenaiAuth && provider != "":
		return work.Usage{Login: work.Headline("provider "+provider, 200)}
	case a == nil:
	case a.Type == "chatgpt":
		plan := "ChatGPT"
		if a.PlanType != "" && a.PlanType != "unknown" {
			plan += " " + strings.ToUpper(a.PlanType[:1]) + strings.ReplaceAll(a.PlanType[1:], "_", " ")
		}
		return work.Usage{Login: agent.Subscription(plan, a.Email), Estimate: true}
	case a.Type == "apiKey":
		return work.Usage{Login: "OpenAI API key"}
	case a.Type == "amazonBedrock":
		return work.Usage{Login: "Amazon Bedrock"}
	case a.Type == "gcp":
		return work.Usage{Login: "Google Vertex AI"}
	}
	return work.Usage{Login: agent.UnknownLogin}
}
