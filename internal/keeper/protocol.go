// Package keeper holds one tree and the processes in it. A keeper outlives the hub,
// so its calls are safe to repeat: a new hub asks again, and gets the same answer.
package keeper

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"time"

	"orch/internal/agent"
	"orch/internal/gate"
	"orch/internal/git"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/sandbox"
	"orch/internal/wire"
	"orch/internal/work"
	"orch/internal/worktree"
)

// What the hub asks of a keeper.
const (
	// open is the first call to a new keeper.
	open wire.Method[Spec, wire.None] = "open"
	// Check runs one check in the tree.
	Check wire.Method[work.Check, work.Result] = "check"
	// Teardown undoes set-up.
	Teardown wire.Method[work.Check, work.Result] = "teardown"
	// Send starts a turn, and the agent if need be. It returns once the agent has the text.
	Send wire.Method[Turn, Status] = "send"
	// Steer adds mail to the running turn. It returns the id of the last letter once the agent has taken it.
	Steer wire.Method[[]Letter, work.MessageID] = "steer"
	// Wait returns when the latest turn has ended.
	Wait wire.Method[wire.None, TurnEnd] = "wait"
	// Observe says what has been seen of the latest turn.
	Observe wire.Method[Observation, work.Signs] = "observe"
	// Seal commits the tree, given the commit's message.
	Seal wire.Method[string, work.Seal] = "seal"
	// Stop ends the agent and every other process of the tree.
	Stop wire.Method[wire.None, Status] = "stop"
	// Snapshot records the tree, given a commit that the project has.
	Snapshot wire.Method[string, Saved] = "snapshot"
	// Contents reads the whole tree, before it is removed.
	Contents wire.Method[wire.None, worktree.Contents] = "contents"
	// Remove throws the tree away if it is still as the snapshot found it.
	Remove wire.Method[worktree.Snapshot, wire.None] = "remove"
	// Stock makes a spare tree.
	Stock wire.Method[Preparation, Stocked] = "stock"
	// EmptyTrash deletes the trees that have been removed.
	EmptyTrash wire.Method[wire.None, wire.None] = "empty-trash"
	// Survey reads any tree of the project, without disturbing it.
	Survey wire.Method[Comparison, worktree.Survey] = "survey"
	// Touched lists the paths in any tree of the project that differ from a commit.
	Touched wire.Method[Comparison, []git.Change] = "touched"
	// Sketch records any tree of the project on top of a commit, for a merge to be tried.
	Sketch wire.Method[Comparison, worktree.Sketch] = "sketch"
	// Diff shows the changes in any tree of the project, uncommitted ones too.
	Diff wire.Method[DiffRequest, git.Patch] = "diff"
	// Follow tells the keeper, and trees that have none, that the repository has been moved.
	Follow wire.Method[Following, wire.None] = "follow"

	prepare wire.Method[Preparation, Prepared]  = "prepare"
	tail    wire.Method[int64, wire.None]       = "tail"
	ping    wire.Method[wire.None, wire.None]   = "ping"
	pack    wire.Method[packRequest, packChunk] = "pack"
	exit    wire.Method[wire.None, wire.None]   = "exit"
)

// Call is how a client asks for an operation. A worker sends it to its keeper, which does not read it.
const Call wire.Method[json.RawMessage, json.RawMessage] = "call"

// Forward is a worker's Call as the hub gets it, with the identity that only the keeper can add.
const Forward wire.Method[Forwarded, json.RawMessage] = "forward"

// Tell is a keeper's own word to the hub.
const Tell wire.Method[Notice, wire.None] = "tell"

// Meter gives the hub a worker's total usage.
const Meter wire.Method[work.Usage, Metered] = "meter"

// Metered is the hub's answer.
type Metered struct {
	Mandated bool // it is under a Mandate now
	Halt     bool // its agent may make no further model call
}

// Notice is something that a gate or the sandbox did.
type Notice struct {
	Text   string
	Urgent bool // the user must hear of it
}

// Forwarded is a Call and the attempt that made it.
type Forwarded struct {
	Attempt int64
	Call    json.RawMessage
}

// Spec says what a keeper holds.
type Spec struct {
	Home project.Home
	Name string // short and unique in the project
	Tree string
	Lock project.Lock // held by the tree's one keeper
	Variables

	Session    string // its worker's, if it has one
	Background bool   // nobody waits for it, so it yields to all else

	Checkout string // the user's, if it is known
	Sandbox  sandbox.Settings

	// Records is the folder for a worker's transcript and prompt. A keeper with none
	// holds no worker, and ends with its link, since whatever it was doing can be redone.
	Records string
}

// Files in a worker's Records.
const (
	TranscriptFile = "transcript.ndjson"
	promptFile     = "prompt.md"
	AttachedDir    = "attached"
	bellFile       = "bell"
	journalFile    = "turns.ndjson"
)

// Transcript is the path of a worker's transcript on the hub's machine.
func Transcript(home project.Home, session string) string {
	return filepath.Join(home.Records(), session, TranscriptFile)
}

func (s Spec) file(extension string) string {
	return filepath.Join(s.Home.Runtime, s.Name+extension)
}

func (s Spec) controlSocket() string { return s.file(".ctl") }
func (s Spec) workerSocket() string  { return filepath.Join(s.temp(), "orch.sock") }
func (s Spec) bell() string          { return filepath.Join(s.Records, bellFile) }

// mark is in the environment of every process that runs in the tree.
func (s Spec) mark() string { return project.EnvWorktree + "=" + s.Tree }

// Preparation is what a tree must hold before work starts in it.
type Preparation struct {
	Variables        // in place of the keeper's
	Fresh       bool // it is a check tree, so whatever it holds goes
	Start       worktree.Start
	Merge       string // a commit of the target to merge in, or ""
	Setup       *Setup
	Attachments []work.Attachment
	Lease       string          // its provider's, to hold for as long as the keeper lives
	Parcel      worktree.Parcel `json:",omitzero"` // for a far keeper
}

// Prepared is what a Preparation left for others to deal with.
type Prepared struct {
	Base      string // the target's commit that a merge brought in
	Conflicts []string
	Failure   *work.Result // of set-up
	Empty     []string     // submodules whose commits the project lacks
}

// Warning says what the tree lacks, or is "".
func (p Prepared) Warning() string {
	if len(p.Empty) == 0 {
		return ""
	}
	return "these submodules are empty, because your checkout lacks their commits (`git submodule update --init --recursive` fetches them): " + work.List(p.Empty)
}

// Turn is one text for the agent.
type Turn struct {
	Attempt  int64
	Number   int           // within the attempt
	Timeout  time.Duration // of the whole attempt
	Prompt   string        // the whole task
	FollowUp string        // sent in its place to an agent that has had the task
	Again    string        // sent in place of either, to an agent that has had that very text
	Mail     []Letter      // added to any of them

	Agent          agent.Agent
	IsAgent        bool // and not a task's own command
	QuotaFile      string
	Mandated       bool // its agent waits for the hub between model calls
	OnTrial, Leads bool // it is in a trial's sample, and the root of a team
	Briefing       string
	Resume         Status // what an earlier keeper of this worker last said

	// What its tool gate goes by.
	Scope, Only, Allowed []string
	ReadOnly             bool
}

// Status is what the hub records of an agent.
type Status struct {
	PID          int
	Conversation string
	Usage        work.Usage
	Mail         work.MessageID // the last letter that it has taken
	Told         uint32         // a checksum of the last prompt in its conversation
}

// Letter is a message, as an agent is to be shown it.
type Letter struct {
	ID   work.MessageID
	Text string
}

// Update records the status in a worker. A keeper that has run no agent knows nothing newer.
func (s Status) Update(w *work.Worker) {
	w.PID, w.Conversation = s.PID, cmp.Or(s.Conversation, w.Conversation)
	w.Usage = w.Usage.Latest(s.Usage)
}

// TurnEnd is how a turn ended. None of it says that the task is done.
type TurnEnd struct {
	Status   Status
	Failure  string      // the agent's word that it could not go on
	Faltered bool        // the Failure or the Exit was its model's doing
	TimedOut bool        // the attempt's time ran out, and the agent was ended
	Starved  bool        // it ended badly, and its container had run out of memory
	Limit    *work.Limit // its provider refuses it for now
	Lost     bool        // its keeper was killed, so nobody knows how far it got
	Exit     *proc.Exit  // set if the process ended
	Output   string      // the last that it said or printed
	Printed  string      // the start and the end of all that it printed
	Denial   string      // the last that the sandbox was seen to deny it, and what would allow that
	Quota    *gate.Quota // as its provider last gave it to a far keeper
}

// Observation asks for Signs: after a time, or sooner if the worker goes round another loop.
type Observation struct {
	After    time.Duration
	Progress int64 // as last seen
	Loops    int   // as last seen
}

// Following names the trees that must follow a move.
type Following struct {
	project.Move
	Trees []string
}

// Saved is a Snapshot of a tree that may be gone.
type Saved struct {
	worktree.Snapshot
	Missing bool
}

// Comparison names a tree and the commit to compare it with.
type Comparison struct {
	Tree string
	Tip  string
}

// DiffRequest names a tree, whose files are the new side of the diff.
type DiffRequest struct {
	Tree string
	git.PatchRequest
}

type packRequest struct {
	Want, Have []string
	Offset     int64 // 0 makes the pack
}

type packChunk struct {
	Data []byte
	Last bool
}
