package claude

import (
	"cmp"

	"orch/internal/agent"
	"orch/internal/work"
)

// account is what Claude Code says of its login. The sources are names, never values.
type account struct {
	Email, SubscriptionType                string
	TokenSource, APIKeySource, APIProvider string
}

// login says who pays. Claude Code names a subscription only if it uses it.
func (a account) login() work.Usage {
	switch {
	case a.APIProvider != "" && a.APIProvider != "firstParty":
		names := map[string]string{"bedrock": "Amazon Bedrock", "vertex": "Google Vertex AI", "foundry": "Microsoft Foundry"}
		return work.Usage{Login: cmp.Or(names[a.APIProvider], "provider "+a.APIProvider)}
	case a.SubscriptionType != "":
		return work.Usage{Login: agent.Subscription(a.SubscriptionType, a.Email), Estimate: true}
	case a.APIKeySource != "" && a.APIKeySource != "none":
		return work.Usage{Login: "API key from " + a.APIKeySource}
	case a.TokenSource == "claude.ai", a.TokenSource == "CLAUDE_CODE_OAUTH_TOKEN", a.TokenSource == "CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR":
		return work.Usage{Login: "Claude subscription from " + a.TokenSource, Estimate: true}
	case a.TokenSource != "" && a.TokenSource != "none":
		return work.Usage{Login: "token from " + a.TokenSource}
	}
	return work.Usage{Login: agent.UnknownLogin}
}
