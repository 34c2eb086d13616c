package radar

import "testing"

func TestMemoKeepsOnlyWhatTheLastLookUsed(t *testing.T) {
	var m memo[bool]
	workedOut := ""
	for _, look := range []string{"aab", "a", "ab"} { // a letter is a key
		m.age()
		for _, key := range look {
			_, _ = m.recall(string(key), func() (bool, error) { workedOut += string(key); return true, nil })
		}
	}
	if workedOut != "abb" {
		t.Errorf("it worked out %s, want abb", workedOut)
	}
}
