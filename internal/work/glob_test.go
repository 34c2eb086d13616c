package work

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestScopesThatAreApart(t *testing.T) {
	for _, pair := range [][2]string{
		{"api/**", "docs/**"}, {"api", "apis"}, {"src/*.go", "src/*.md"}, {"src/a*", "src/b*"}, {"./a/b/", "a/c"}, {"{a,b}/x", "c/x"}, {"*/x", "a/y"},
	} {
		if ScopesOverlap(pair[:1], pair[1:]) || ScopesOverlap(pair[1:], pair[:1]) {
			t.Errorf("%q overlap", pair)
		}
	}
	if ScopesOverlap(nil, []string{"**"}) {
		t.Error("no scope overlaps one")
	}
}

func TestScopesThatShareAPathOverlap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(names ...string) string {
		parts := make([]string, 1+random.IntN(3))
		for i := range parts {
			parts[i] = names[random.IntN(len(names))]
		}
		return strings.Join(parts, "/")
	}
	globs := []string{"a", "b", "ab", "*", "**", "a*", "*b", "?", "[ab]", "{a,b}", "{a/b,ab}", "[!a]*"}
	shared := 0
	for range 20000 {
		a, b, path := []string{pick(globs...)}, []string{pick(globs...)}, pick("a", "b", "ab", "ba")
		if Matches(a, path) && Matches(b, path) {
			if shared++; !ScopesOverlap(a, b) {
				t.Fatalf("%q and %q both hold %q", a, b, path)
			}
		}
	}
	if shared < 100 {
		t.Fatalf("only %d cases shared a path", shared)
	}
}
