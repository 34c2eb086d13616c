package work

import (
	"slices"
	"strings"
	"time"
	"unicode"
)

// Stage is one step of starting a worker.
type Stage string

// The stages, in order.
const (
	StageName   Stage = "name"
	StageKeeper Stage = "keeper"
	StageBranch Stage = "branch"
	StageTree   Stage = "worktree"
	StageSetup  Stage = "setup"
	StageAgent  Stage = "agent"
)

// FailedStart says how far a worker's start got.
type FailedStart struct {
	Stage Stage    `json:"stage"`
	Left  []string `json:"left"` // the branch and the folder, if they stay
}

func (f FailedStart) String() string {
	left := "nothing"
	if len(f.Left) > 0 {
		left = strings.Join(f.Left, " and ")
	}
	return "stage " + string(f.Stage) + ", which left " + left
}

// StageError is the failure of a stage.
type StageError struct {
	Stage Stage
	Cause error
}

func (e *StageError) Error() string { return e.Cause.Error() }

func (e *StageError) Unwrap() error { return e.Cause }

// Failed returns err, if there is one, as this stage's.
func (s Stage) Failed(err error) error {
	if err == nil {
		return nil
	}
	return &StageError{s, err}
}

// FailedAlike reports whether two tasks' reasons differ only in their keys, in temp files, and in numbers such as times and ports.
func FailedAlike(a, b Task) bool {
	split := func(t Task) []string {
		words := strings.Fields(strings.ReplaceAll(t.Reason, "exit status ", "exit-status-"))
		for i, word := range words {
			if strings.Contains(word, "/tmp") || strings.Contains(word, ".tmp/") { // its name is random
				words[i] = "TEMP"
			} else if !strings.Contains(word, "exit-status-") {
				words[i] = strings.Map(func(r rune) rune {
					if unicode.IsDigit(r) {
						return -1
					}
					return r
				}, word)
			}
		}
		return words
	}
	keyA, keyB := strings.Join(split(Task{Reason: a.Key}), ""), strings.Join(split(Task{Reason: b.Key}), "")
	return slices.EqualFunc(split(a), split(b), func(x, y string) bool {
		for i := 0; x != y && i+len(keyA) <= len(x); i++ {
			if strings.HasPrefix(x[i:], keyA) && x[:i]+keyB+x[i+len(keyA):] == y {
				return true
			}
		}
		return x == y
	})
}

// Backoff is the pause before the attempt after one that crashed. It doubles, up to a minute.
func Backoff(crashed int) time.Duration {
	return min(250*time.Millisecond<<min(crashed-1, 8), time.Minute)
}

// Moment writes a time for a message.
func Moment(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }
