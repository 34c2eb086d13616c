package keeper

import (
	"context"
	"hash/maphash"
	"strings"
	"time"
	"unicode"

	"orch/internal/agent"
	"orch/internal/awake"
	"orch/internal/work"
)

// remembered is how many entries of a transcript are compared with a new one.
const remembered = 512

// witness gathers the Signs of a turn. Its worker's mu guards it.
type witness struct {
	work.Signs
	seed     maphash.Seed
	seen     map[uint64]bool
	call     string         // the latest tool call
	failures map[string]int // by call, since the last one that worked
	looped   chan struct{}  // closed when a call has failed another LoopRepeats times
}

func newWitness(progress int64) *witness {
	return &witness{
		Signs: work.Signs{Since: time.Now(), Progress: progress}, seed: maphash.MakeSeed(),
		seen: map[uint64]bool{}, failures: map[string]int{}, looped: make(chan struct{}),
	}
}

func (w *witness) see(kind agent.Kind, text string) {
	if kind == agent.Prompt || kind == agent.Diff {
		return
	}
	switch kind {
	case agent.Tool:
		w.call = text
	case agent.Result:
		clear(w.failures)
		w.Failing, w.Repeats = "", 0
	case agent.Failure:
		w.fail()
	}
	if strings.TrimSpace(text) == "" {
		return
	}
	if w.OutputAt = time.Now(); kind != agent.Result && kind != agent.Failure {
		w.Output = text
	}
	if kind != agent.Note && w.isNews(kind, text) {
		w.Progress++
	}
}

func (w *witness) fail() {
	if len(w.failures) == remembered {
		clear(w.failures)
	}
	call := work.Clip(w.call, 500)
	w.failures[call]++
	if n := w.failures[call]; n >= w.Repeats {
		if w.Failing, w.Repeats = call, n; n%work.LoopRepeats == 0 {
			close(w.looped)
			w.looped = make(chan struct{})
		}
	}
}

// isNews compares what a program prints by its letters alone, so that a spinner or a clock is not news.
func (w *witness) isNews(kind agent.Kind, text string) bool {
	if kind == agent.Output && !strings.Contains(text, "%") && !strings.Contains(text, " of ") { // those count towards an end
		text = strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) {
				return r
			}
			return -1
		}, text[strings.LastIndexByte(strings.TrimRight(text, "\r"), '\r')+1:])
	}
	key := maphash.String(w.seed, text)
	if w.seen[key] {
		return false
	}
	if len(w.seen) == remembered {
		clear(w.seen)
	}
	w.seen[key] = true
	return true
}

func (k *keeper) observe(ctx context.Context, o Observation) (work.Signs, error) {
	w := k.worker
	if signs, looped := w.signs(); signs.Repeats/work.LoopRepeats <= o.Loops {
		waiting, cancel := awake.WithTimeout(ctx, o.After)
		defer cancel()
		select {
		case <-looped:
		case <-waiting.Done():
		}
	}
	signs, _ := w.signs()
	if o.After > 0 && signs.Progress != o.Progress { // no need to read a large tree
		return signs, ctx.Err()
	}

	tree := k.tree()
	file, at := tree.LastChange(ctx, time.Second)
	w.mu.Lock()
	if w.witness.Gone = !tree.Exists(); at.After(w.witness.Since) && at.After(w.witness.FileAt) {
		w.witness.File, w.witness.FileAt = file, at
		w.witness.Progress++
	}
	w.mu.Unlock()
	signs, _ = w.signs()
	return signs, ctx.Err()
}

func (w *worker) signs() (work.Signs, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	signs := w.witness.Signs
	signs.Output = work.LastLine(strings.ReplaceAll(signs.Output, "\r", "\n"))
	return signs, w.witness.looped
}
