package wire

import (
	"context"
	"encoding/json"
	"net"
	"strings"
	"testing"
	"testing/synctest"
)

// A peer answers each call once, and hangs up at the first bad frame.
func FuzzPeer(f *testing.F) {
	f.Add(`{"id":1,"method":"double","body":2}` + "\n" + `{"id":1,"method":"double","body":"x"}` + "\n" + `{"id":2,"method":"new"}`)
	f.Add(`{"id":1,"method":"block","body":{}}` + "\n" + `{"id":1,"cancel":true}` + "\n" + `{"id":2,"method":"block","body":{}}`)
	f.Add(`{"id":9,"error":{"code":"usage"}}` + "\nnull\n{\n" + `{"id":1,"method":"double","body":2}`)
	f.Fuzz(func(t *testing.T, stream string) {
		synctest.Test(t, func(t *testing.T) { // which also fails if a goroutine is left waiting
			mux := Mux{}
			double.Handle(mux, func(_ context.Context, n int) (int, error) { return 2 * n, nil })
			block.Handle(mux, func(ctx context.Context, _ None) (None, error) {
				<-ctx.Done()
				return None{}, ctx.Err()
			})
			ours, theirs := net.Pipe()
			peer := NewPeer(theirs, mux)
			defer peer.Close()
			answers := make(chan incoming, len(stream))
			go func() {
				for in := json.NewDecoder(ours); ; {
					var answer incoming
					if in.Decode(&answer) != nil {
						return
					}
					answers <- answer
				}
			}()

			owed := map[uint64]int{}
			for line := range strings.SplitSeq(stream, "\n") {
				var sent incoming
				bad := json.Unmarshal([]byte(line), &sent) != nil
				_, _ = ours.Write([]byte(line + "\n"))
				if synctest.Wait(); peer.Closed() != bad {
					t.Fatalf("after %q, closed is %v", line, !bad)
				}
				if bad {
					return
				}
				if sent.Method != "" {
					owed[sent.ID]++
				}
				if sent.Method != "" && sent.Method != string(block) && len(answers) != 1 {
					t.Fatalf("%q got %d answers", line, len(answers))
				}
				for len(answers) > 0 {
					answer := <-answers
					if owed[answer.ID]--; owed[answer.ID] < 0 || answer.Method != "" || (answer.Error == nil) == (answer.Body == nil) {
						t.Fatalf("%q got the answer %+v", line, answer)
					}
				}
			}
		})
	})
}
