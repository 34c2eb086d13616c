// Package failpoint names the moments at which the chaos tests kill a process.
// Only a binary built with the tag `failpoints` can be killed at them.
package failpoint

// Point is a moment between two steps that a crash could part.
type Point string

// In the hub.
const (
	BeforeCommit  Point = "before-commit" // of a transaction
	AfterCommit   Point = "after-commit"
	BeforeAnswer  Point = "before-answer" // a request has acted, and its caller does not know
	KeeperStarted Point = "keeper-started"
	TreePrepared  Point = "tree-prepared"
	PromptSent    Point = "prompt-sent" // and the store does not know
	ReportSealed  Point = "report-sealed"
	ObjectsCopied Point = "objects-copied"
	RefsUpdated   Point = "refs-updated"
	TargetLocked  Point = "target-locked"
	IndexLocked   Point = "index-locked"
	FilesSwitched Point = "files-switched" // and the index is not
	IndexSwitched Point = "index-switched" // and the target is not
	TargetMoved   Point = "target-moved"   // and the store does not know
	LandingNoted  Point = "landing-noted"  // and nothing has moved
	BatchRed      Point = "batch-red"      // and its culprit is not yet found
	BatchLanded   Point = "batch-landed"   // and a task that it left out has not gone back
	TreeRemoved   Point = "tree-removed"
	BranchDropped Point = "branch-dropped" // and the store does not know
	CallPermitted Point = "call-permitted" // and not sent
	CallAnswered  Point = "call-answered"  // and the store does not know
)

// In the hub, for a worker on another machine.
const (
	SlotTaken    Point = "slot-taken" // and its place is not claimed
	PlaceClaimed Point = "place-claimed"
	SealFetched  Point = "seal-fetched"  // and no ref holds it
	PlaceRemoved Point = "place-removed" // and the store does not know
)

// In a keeper.
const (
	TreeHalfMade Point = "tree-half-made"
	TurnAsked    Point = "turn-asked" // so the next keeper gets a turn with no Prepare
	TurnNoted    Point = "turn-noted" // and the agent does not have it
	TurnBegun    Point = "turn-begun"
	TurnOver     Point = "turn-over" // and the hub does not know
	TreeSealed   Point = "tree-sealed"
	TreeMerging  Point = "tree-merging"
	TreeSetAside Point = "tree-set-aside"

	SpareHalfMade Point = "spare-half-made"
	SpareTaken    Point = "spare-taken" // and not yet moved
)

// All lists the points.
func All() []Point {
	return []Point{
		BeforeCommit, AfterCommit, BeforeAnswer, KeeperStarted, TreePrepared, PromptSent, ReportSealed, ObjectsCopied, RefsUpdated,
		TargetLocked, IndexLocked, FilesSwitched, IndexSwitched, TargetMoved, TreeRemoved, CallPermitted, CallAnswered,
		LandingNoted, BatchRed, BatchLanded, BranchDropped, SlotTaken, PlaceClaimed, SealFetched, PlaceRemoved,
		TreeHalfMade, TurnAsked, TurnNoted, TurnBegun, TurnOver, TreeSealed, TreeMerging, TreeSetAside, SpareHalfMade, SpareTaken,
	}
}
