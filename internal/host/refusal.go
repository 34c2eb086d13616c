package host

import (
	"context"
	"errors"
	"log"
	"net/http"

	"orch/internal/fault"
	tc "orch/taskcontrol"
)

// codeNoEndpoint answers a method or a path that the API does not have.
const codeNoEndpoint tc.Code = "not_found"

// refusal is a reply other than a 200.
type refusal struct {
	code    tc.Code
	message string
}

func refuse(code tc.Code, message string) error { return refusal{code, message} }

func (r refusal) Error() string { return r.message }

func (r refusal) status() int {
	if r.code == codeNoEndpoint {
		return http.StatusNotFound
	}
	return r.code.HTTPStatus()
}

// translate puts an error in the wire's terms. Its own text stays behind: it may hold a server's stderr, a path or
// another member's id.
func translate(err error) refusal {
	if r, ok := errors.AsType[refusal](err); ok {
		return r
	}
	code := fault.From(err).Code
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) { // while its server was starting
		code = fault.Timeout
	}
	switch code {
	case fault.MandateBlocked:
		return refusal{tc.CodeTaskScopeBlocked, "the Mandate is blocked: a member was revoked or rebound, or has expired"}
	case fault.MandatePaused:
		return refusal{tc.CodeTaskPaused, "the Mandate is paused"}
	case fault.MandateCancelled:
		return refusal{tc.CodeTaskCancelled, "the Mandate is cancelled"}
	case fault.MandateExpired:
		return refusal{tc.CodeTaskExpired, "the Mandate's expiry has passed"}
	case fault.BudgetExhausted:
		return refusal{tc.CodeTaskWriteBudgetExhausted, "the Mandate allows no more writes"}
	case fault.ToolNotAllowed:
		return refusal{tc.CodeTaskToolNotAllowed, "the Mandate does not grant this member that tool"}
	case fault.StaleRevision:
		return refusal{tc.CodeTaskRevisionConflict, "the Mandate is at another revision"}
	case fault.PermitInDoubt:
		return refusal{tc.CodeTaskDispatchUncertain, "the call's permit may have been stored; read its receipt"}
	case fault.RequestReused:
		return refusal{tc.CodeInvocationConflict, "that invocation_id was already used, for another call"}
	case fault.ToolChanged:
		return refusal{tc.CodeCapabilityChanged, "the workspace's tools have changed"}
	case fault.NoTool:
		return refusal{tc.CodeToolNotFound, "the workspace has no such tool"}
	case fault.NoServer:
		return refusal{tc.CodeRouteUnavailable, "the workspace is not in the operator's configuration"}
	case fault.Failed, fault.InvalidConfig, fault.Timeout, fault.Interrupted:
		return refusal{tc.CodeAgentToolsUnavailable, "the workspace's server is not available; `orch tool list` tells the operator why"}
	default:
		log.Printf("cannot answer a host: %v", err)
		return refusal{tc.CodeTaskUnavailable, "the ledger is not available"}
	}
}
