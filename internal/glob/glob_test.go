package glob

import "testing"

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"*", "", true}, {"", "", true}, {"", "a", false}, {"*/*", "Pod", false},
		{"https://*", "https://a.example.com/b", true}, {"{a,b}-?", "b-1", true}, {"[!a]", "a", false}, {"[", "[", false},
	} {
		if got := Compile(c.pattern).Match(c.text); got != c.want {
			t.Errorf("%q on %q: got %t", c.pattern, c.text, got)
		}
	}
	if Check("[") == nil || Check("a*") != nil {
		t.Error("Check does not tell valid patterns from invalid ones")
	}
}

func FuzzMatch(f *testing.F) {
	f.Add("{a,[b-c]}*", "bx")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if Compile(pattern).Match(text) && Check(pattern) != nil {
			t.Error("an invalid pattern matched")
		}
	})
}
