package reload

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// follower joins the texts of its files, and refuses the word "bad".
type follower struct {
	now     time.Time
	current func() string
	reports []string
}

func follow(t *testing.T, paths ...string) *follower {
	t.Helper()
	f := &follower{now: time.Unix(0, 0)}
	parse := func(texts [][]byte) (string, error) {
		joined := string(bytes.Join(texts, []byte("+")))
		if joined == "bad" {
			return "", errors.New("refused")
		}
		return joined, nil
	}
	report := func(err error) { f.reports = append(f.reports, fmt.Sprint(err)) }
	var err error
	f.current, err = Files(func() time.Time { return f.now }, parse, report, paths...)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func (f *follower) expectAfter(t *testing.T, wait time.Duration, want string) {
	t.Helper()
	f.now = f.now.Add(wait)
	if got := f.current(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestTheLastGoodValueStaysAndEachProblemIsReportedOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	write(t, path, "one")
	f := follow(t, path)

	write(t, path, "two")
	f.expectAfter(t, Interval-1, "one")
	f.expectAfter(t, 1, "two")

	write(t, path, "bad")
	f.expectAfter(t, Interval, "two")
	f.expectAfter(t, Interval, "two")

	write(t, path, "six")
	f.expectAfter(t, Interval, "six")
	if want := []string{"<nil>", "refused", "<nil>"}; !slices.Equal(f.reports, want) {
		t.Errorf("reported %q, want %q", f.reports, want)
	}
}

func TestAPipeKeepsWhatItGaveWhileAFileBesideItChanges(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = reader.Close() }()
	_, err = writer.WriteString("key")
	if err := errors.Join(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	// This is the name that a shell gives to <(...).
	pipe := fmt.Sprintf("/dev/fd/%d", reader.Fd())
	if _, err := os.Stat(pipe); err != nil {
		t.Skip("this system has no /dev/fd")
	}
	path := filepath.Join(t.TempDir(), "file")
	write(t, path, "one")

	f := follow(t, pipe, path)
	f.expectAfter(t, Interval, "key+one")
	write(t, path, "two")
	f.expectAfter(t, Interval, "key+two")
}
