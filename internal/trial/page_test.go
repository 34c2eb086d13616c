package trial

import (
	"strings"
	"testing"
)

func TestPageKeepsTextAsText(t *testing.T) {
	const hostile = `"><script>x</script>`
	sample := Sample{Name: hostile, Outcome: hostile, Reason: hostile, Verifier: hostile, Lanes: []Lane{{Name: hostile, Brief: hostile, Files: []string{hostile}}}}
	page, err := Report{
		ID: hostile, Withheld: hostile, Arms: []ArmReport{{Arm: hostile, Samples: []Sample{sample}}},
		Campaign: Campaign{File: File{Name: hostile, Problems: []Problem{{Key: hostile, Task: hostile, Verifier: Verifier{Run: hostile}}}}},
	}.Page()
	if shown := strings.Count(string(page), "&lt;script&gt;"); err != nil || shown < 15 || strings.Contains(string(page), "<script") || strings.Contains(string(page), "%!") {
		t.Errorf("got %v, and the text %d times in:\n%s", err, shown, page)
	}
}
