package display

import "testing"

func TestText(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Excerpt("short", 0, 5), "short"},
		{Excerpt("abcdef", 0, 3), "abc…"},
		{Excerpt("abcdef", 2, 2), "…cd…"},
		{Excerpt("abcdef", 4, 9), "…ef"},
		{Excerpt("éaé", 1, 3), "…a…"},
		{"image:v1"[:Common("image:v1", "image:v22")], "image:v"},
		{List([]string{"a", "b"}, 2), "a, b"},
		{List([]string{"a", "b", "c", "d"}, 2), "a, b and 2 more"},
		{Sentence("Not ready", " \n"), "Not ready"},
		{Sentence("Not ready", "no disk"), "Not ready: no disk"},
		{Clean("a\x1b[2Jb\r\nc\u009bd\u202ee\u2028f\x7f\x9b é日"), `a\x1b[2Jb\r\nc\u009bd\u202ee\u2028f\x7f` + "\ufffd é日"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
