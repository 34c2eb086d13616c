package taskcontrol

import "net/http"

// A class is how a code is reported, before the operation is taken into account.
type class struct {
	category Category
	dispatch Dispatch
	next     Action
	doubtful bool // on an invoke or resume that was sent, the outcome is unknown
}

// serverClass classifies a code from the server. A code with no class is reported as unknown_failure.
func serverClass(code Code, op Operation) (c class, known bool) {
	switch code {
	case CodeTaskRequired, CodeTaskScopeBlocked, CodeTaskMemberMismatch, CodeTaskBindingConflict, CodeTaskPaused,
		CodeTaskCancelled, CodeTaskExpired, CodeTaskWriteBudgetExhausted, CodeTaskConcurrencyExhausted,
		CodeTaskToolNotAllowed, CodeTaskRunInactive, CodeTaskRevisionConflict, CodeTaskNotFound:
		return class{CategoryTaskControl, NotDispatched, ActionNone, false}, true
	case CodeTaskInvalidInput, CodeInvalidRequest, CodeInvalidRoute, CodeArgumentsTooLarge:
		return class{CategoryInvalidRequest, NotDispatched, op.unlessResume(ActionNone), false}, true
	case CodePageContextTooLarge:
		return class{CategoryInvalidRequest, DispatchAttempted, ActionNone, false}, true
	case CodeTaskUnsupported:
		return class{CategoryUnsupported, NotDispatched, op.unlessResume(ActionCheckCompatibility), false}, true
	case CodeTaskUnavailable, CodeTaskDispatchUncertain:
		if code == CodeTaskUnavailable && !op.dispatches() {
			return class{CategoryTransportUnavailable, DispatchAttempted, op.afterOutage(), false}, true
		}
		return class{CategoryOutcomeUnknown, DispatchUnknown, ActionInspectOriginal, false}, true
	case CodeTaskRecordInvalid:
		return class{CategoryTaskControl, DispatchAttempted, ActionNone, true}, true
	case CodeCapabilityChanged:
		return class{CategoryCapabilityChanged, NotDispatched, op.unlessResume(ActionRediscover), false}, true
	case CodeInvocationConflict:
		if op.dispatches() {
			return class{CategoryOutcomeUnknown, DispatchAttempted, ActionInspectOriginal, false}, true
		}
	case CodeInvocationNotFound, CodeInvocationRecordInvalid:
		return class{CategoryOutcomeUnknown, DispatchAttempted, ActionInspectOriginal, true}, true
	case CodeUnauthorized, CodeRouteNotAllowed, CodeAudienceNotAllowed, CodeAgentDirectDisabled, CodeAgentClientDisabled:
		return class{CategoryAuthorizationUnavailable, NotDispatched, op.unlessResume(ActionReauthorize), false}, code != CodeUnauthorized
	case CodeToolNotFound, CodeRouteUnavailable, CodeRunNotFound, CodeHubPaused, CodeAgentToolsUnavailable:
		return class{CategoryUnknownFailure, NotDispatched, op.unlessResume(ActionNone), false}, true
	case CodeTurnConflict, CodeRunCompletionConflict, CodeAssistantMessageConflict, CodeAgentRuntimeUnavailable:
		return class{CategoryUnknownFailure, DispatchAttempted, ActionNone, false}, true
	}
	return class{CategoryUnknownFailure, DispatchAttempted, ActionNone, true}, false
}

// unlessResume sends a refused resume to the receipt: the refusal says nothing of the call's earlier requests.
func (op Operation) unlessResume(next Action) Action {
	if op == OpResume {
		return ActionInspectOriginal
	}
	return next
}

func (op Operation) afterOutage() Action {
	switch op {
	case OpInspect:
		return ActionInspectOriginal
	case OpSearch:
		return ActionRetryDiscovery
	default:
		return ActionRestoreScope
	}
}

// An attempt is what classifying a failure needs to know of its call.
type attempt struct {
	op           Operation
	invocationID string
	sent         bool // the call's latest request may have reached the server
}

// inDoubt reports whether the call may have had an effect.
func (a attempt) inDoubt() bool { return a.sent && a.op.dispatches() }

// localClass classifies a failure that the client found, and gives the status that stands for it.
func (a attempt) localClass(code Code) (class, int) {
	const statusCancelled = 499
	onceSent := NotDispatched
	if a.sent {
		onceSent = DispatchAttempted
	}
	outage := class{CategoryTransportUnavailable, onceSent, a.op.afterOutage(), true}
	unknownOutcome := class{CategoryOutcomeUnknown, DispatchAttempted, ActionInspectOriginal, false}
	switch code {
	case CodeBindingChanged:
		if a.inDoubt() {
			return unknownOutcome, http.StatusForbidden
		}
		return class{CategoryAuthorizationUnavailable, NotDispatched, a.op.unlessResume(ActionRestoreScope), false}, http.StatusForbidden
	case CodeAuthorizationUnavailable:
		return class{CategoryAuthorizationUnavailable, NotDispatched, a.op.unlessResume(ActionReauthorize), false}, http.StatusUnauthorized
	case CodeStorageError:
		if a.inDoubt() {
			return unknownOutcome, 0
		}
		return outage, 0
	case CodeTransportUnavailable:
		return outage, 0
	case CodeRequestTimeout:
		return outage, http.StatusRequestTimeout
	case CodeRequestCancelled:
		return class{CategoryCancelled, onceSent, ActionNone, true}, statusCancelled
	case CodeReconciliationRequired:
		return unknownOutcome, http.StatusOK
	case CodeSchemaUnsupported:
		if a.inDoubt() {
			return class{CategoryUnsupported, DispatchUnknown, ActionCheckCompatibility, true}, 0
		}
		return class{CategoryUnsupported, NotDispatched, ActionCheckCompatibility, false}, 0
	case CodeInvalidResponse:
		if a.inDoubt() {
			return class{CategoryUnknownFailure, DispatchAttempted, ActionNone, true}, 0
		}
		return class{CategoryUnknownFailure, NotDispatched, ActionNone, false}, 0
	default:
		c, _ := serverClass(code, a.op)
		c.dispatch = NotDispatched
		return c, code.HTTPStatus()
	}
}

// local reports a failure that the client found.
func (a attempt) local(code Code, cause error) *Error {
	c, status := a.localClass(code)
	e := a.report(c, code)
	e.Origin, e.Status, e.PublicCode, e.cause = OriginSDK, status, code, cause
	return e
}

// refused reports a reply other than a 200.
func (a attempt) refused(r reply) *Error {
	code := r.code()
	c, known := serverClass(code, a.op)
	if !known {
		code = CodeUnknownFailure
		if r.status == http.StatusUnauthorized || r.status == http.StatusForbidden { // never sent after a permit
			c, _ = serverClass(CodeUnauthorized, a.op)
		}
	}
	e := a.report(c, code)
	e.Origin, e.Status, e.PublicCode = OriginCore, r.status, r.code()
	return e
}

func (a attempt) report(c class, code Code) *Error {
	if c.doubtful && a.inDoubt() {
		c.category, c.next = CategoryOutcomeUnknown, ActionResumeOriginal
	}
	e := &Error{
		Schema: SchemaFeedback, Category: c.category, Code: code, Operation: a.op, Dispatch: c.dispatch,
		NextAction: c.next, InvocationID: a.invocationID, Disposition: DefinitiveRejection, Message: c.category.message(),
	}
	switch c.next {
	case ActionRediscover, ActionRetryDiscovery, ActionRestoreScope, ActionResumeOriginal:
		e.Retryable = true
	default:
		e.Retryable = a.op == OpInspect && c.category == CategoryTransportUnavailable
	}
	switch {
	case code == CodeCapabilityChanged:
		e.Disposition = RefreshRequired
	case a.op.dispatches() && c.dispatch != NotDispatched:
		e.Disposition = AcceptedUnknown
	}
	return e
}

func (c Category) message() string {
	switch c {
	case CategoryTaskControl:
		return "the Mandate does not allow this request"
	case CategoryInvalidRequest:
		return "the request is not valid"
	case CategoryUnsupported:
		return "the hub does not support this version of the protocol"
	case CategoryOutcomeUnknown:
		return "the call may have run; keep its id, and do not repeat it under a new one"
	case CategoryTransportUnavailable:
		return "the hub or the credential store cannot be reached for now"
	case CategoryCapabilityChanged:
		return "the catalogue of tools has changed"
	case CategoryAuthorizationUnavailable:
		return "the original authorization is not available"
	case CategoryCancelled:
		return "the request was cancelled"
	default:
		return "the request failed"
	}
}
