package codex

import (
	"slices"
	"strings"
)

// dullNotifications are those of the tested version that orch has no use for. One that ends in a slash stands for all below it.
const dullNotifications = `account/gatewayOAuth/changed account/login/completed account/updated app/list/updated
	autoApprovalReview/ command/exec/ configWarning deprecationNotice externalAgentConfig/ fs/changed fuzzyFileSearch/ guardianWarning
	item/agentMessage/delta item/autoApprovalReview/ item/commandExecution/ item/fileChange/ item/mcpToolCall/progress item/plan/delta
	item/reasoning/ mcpServer/ model/safetyBuffering/updated model/verification modelProvider/ process/ project/changed remoteControl/
	serverRequest/resolved skills/changed thread/archived thread/attachment/updated thread/closed thread/compacted thread/deleted
	thread/environment/ thread/goal/ thread/name/updated thread/prediction/updated thread/project/updated thread/queue/changed
	thread/readState/changed thread/realtime/ thread/reverted thread/sample/ thread/search/ thread/section/changed
	thread/settings/updated thread/started thread/status/changed thread/unarchived turn/diff/updated turn/moderationMetadata
	turn/plan/updated windows/ windowsSandbox/`

// itemTypes are all those of the tested version.
const itemTypes = `userMessage hookPrompt agentMessage functionCallOutput plan reasoning commandExecution fileChange mcpToolCall
	dynamicToolCall collabAgentToolCall subAgentActivity webSearch imageView sleep imageGeneration enteredReviewMode exitedReviewMode
	contextCompaction`

func isDull(method string) bool {
	for known := range strings.FieldsSeq(dullNotifications) {
		if method == known || strings.HasSuffix(known, "/") && strings.HasPrefix(method, known) {
			return true
		}
	}
	return false
}

func (it item) isKnown() bool { return slices.Contains(strings.Fields(itemTypes), it.Type) }
