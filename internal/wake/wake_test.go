package wake

import (
	"context"
	"testing"
)

func woken(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestSignalsAddUpToOne(t *testing.T) {
	s := New()
	s.Send()
	s.Send()
	if first, second := woken(s), woken(s); !first || second {
		t.Errorf("received %v and then %v, want one signal", first, second)
	}
}

func TestABroadcastWakesOnlyThoseThatWaited(t *testing.T) {
	var b Broadcast
	b.Send()
	one, other := b.Next(), b.Next()
	if woken(one) {
		t.Error("an earlier send woke a later waiter")
	}
	b.Send()
	if !woken(one) || !woken(other) || woken(b.Next()) {
		t.Error("a send must wake both waiters, and no later one")
	}
}

func TestAwaitSeesAChangeThatCameDuringItsTest(t *testing.T) {
	var b Broadcast
	tests := 0
	held := Await(t.Context(), b.Next, func() bool {
		tests++
		b.Send()
		return tests == 2
	})
	ended, end := context.WithCancel(t.Context())
	end()
	if !held || Await(ended, b.Next, func() bool { return false }) {
		t.Error("a condition must be seen to hold, and one that never does must end with its context")
	}
}
