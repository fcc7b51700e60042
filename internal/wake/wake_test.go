package wake

import "testing"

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
