package health

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestPostponedObjectIsJudgedAfterTheBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		checks := scripted(`if obj.big then string.rep("x", 1e8) end for i = 1, obj.n do end return {status="Healthy"}`)
		check := checks.For(corev1.SchemeGroupVersion.WithKind("Pod"))
		// A list meets the objects that overrun before the one that is only slow.
		list := func() Result {
			for i := range failuresAllowed {
				if got := judge(checks, "v1", "Pod", fmt.Sprintf(`"big":%d`, i)); got.Status != Unknown || Postponed(got) {
					t.Fatalf("an object that overruns is %v", got)
				}
			}
			return judge(checks, "v1", "Pod", `"n":100000`)
		}
		if got := list(); !Postponed(got) || check.CanRetry() {
			t.Fatalf("during the backoff: got %v, and CanRetry is %t", got, check.CanRetry())
		}
		if got := judge(checks, "v1", "Pod", `"n":10`); got.Status != Healthy {
			t.Errorf("a quick object during the backoff: got %v", got)
		}
		time.Sleep(cooldown)
		if !check.CanRetry() {
			t.Error("the backoff does not end")
		}
		if got := list(); got.Status != Healthy {
			t.Errorf("after the backoff: got %v", got)
		}
	})
}

func TestPausedScriptPostponesEveryObject(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		check := scripted(`return {status="Healthy"}`).For(corev1.SchemeGroupVersion.WithKind("Pod"))
		check.script.paused.Store(time.Now().Add(cooldown).UnixNano())
		if got := check.JSON([]byte("{}")); !Postponed(got) || check.CanRetry() {
			t.Errorf("while paused: got %v", got)
		}
		time.Sleep(cooldown)
		if got := check.JSON([]byte("{}")); got.Status != Healthy || !check.CanRetry() {
			t.Errorf("after the pause: got %v", got)
		}
	})
}

func TestOverrunByTheClockGetsASecondTry(t *testing.T) {
	r, starved := newRunner(nil), &budget{err: errTimeout, steps: fairSteps + 1}
	for _, postponed := range []bool{true, false} {
		if err := r.overran(1, starved, maxSteps); Postponed(Result{Unknown, err.Error()}) != postponed {
			t.Errorf("got %v; want postponed to be %t", err, postponed)
		}
	}
}
