package catalogue

import (
	"encoding/json"
	"testing"
)

func TestOpenCodeAsksForAllThatIsNotDenied(t *testing.T) {
	for theirs, want := range map[string]string{
		`{}`:                             `{"*":"ask"}`,
		`"deny"`:                         `{"*":"deny"}`,
		`{"bash":"deny","edit":"allow"}`: `{"*":"deny"}`,
		`{"bash":"allow","edit":"deny"}`: `{"*":"ask"}`,
		`{"bash":{"rm *":"deny"}}`:       `{"*":"ask","rm *":"deny"}`,
		`{"*":"deny","bash":{"go *":"allow","go run *":"deny"}}`: `{"*":"deny","go *":"ask","go run *":"deny"}`,
		`{"bash":{"ls":"allow"},"b*":"deny"}`:                    `{"ls":"ask","*":"deny"}`,
		`{"bash":{"cat *secret":"***"}}`:                         `{"*":"ask","cat *secret":"deny"}`,
	} {
		var r rules
		if err := json.Unmarshal([]byte(theirs), &r); err != nil {
			t.Fatal(err)
		}
		if got, err := json.Marshal(r.asking("bash")); err != nil || string(got) != want {
			t.Errorf("%s became %s, %v; want %s", theirs, got, err, want)
		}
	}
}
