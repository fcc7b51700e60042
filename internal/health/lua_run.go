package health

import (
	"errors"
	"fmt"
	"hash/maphash"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	lua "github.com/yuin/gopher-lua"
	"k8s.io/utils/lru"
)

const (
	// Time is counted in ticks, so a pause of the whole process costs only one.
	tick      = 100 * time.Millisecond
	softTicks = 10
	hardTicks = 50
	// graceTicks lets a loop on a starved CPU stop, so that it is not taken for a stuck library call.
	graceTicks = 10

	failuresAllowed = 3
	cooldown        = time.Minute

	maxMessageBytes = 32 << 10
	maxOverruns     = 4096
)

// errPostponed says nothing about the object, which is to be judged again.
var errPostponed = errors.New("the health script ran over its time limit, here or on other objects of this kind; " +
	"this object will be judged again once the script can run")

var overrunSeed = maphash.MakeSeed()

// runner runs one program for one kind, and backs off when it keeps overrunning.
type runner struct {
	*program
	failures  atomic.Int64
	throttled atomic.Int64 // until when, in Unix nanoseconds, the step limit is small
	paused    atomic.Int64 // until when the script is not run at all
	stuck     atomic.Int64 // abandoned evaluations that have not ended
	// overruns has, by its hash, the error of each manifest on which the script ran over a limit, or nil for one that
	// is only suspected. If they were run again with the postponed ones, they would get those postponed again.
	overruns *lru.Cache
}

func newRunner(p *program) *runner { return &runner{program: p, overruns: lru.New(maxOverruns)} }

func (r *runner) run(manifest string) Result {
	result, err := r.supervise(manifest)
	if err != nil {
		result = Result{Unknown, err.Error()}
	}
	result.Message = strings.ToValidUTF8(result.Message[:min(len(result.Message), maxMessageBytes)], "\ufffd")
	return result
}

// allowance is the number of instructions that an evaluation gets at present.
func (r *runner) allowance() int64 {
	switch now := time.Now().UnixNano(); {
	case r.stuck.Load() > 0 || now < r.paused.Load():
		return 0
	case now < r.throttled.Load():
		return throttledSteps
	}
	return maxSteps
}

func (r *runner) supervise(manifest string) (Result, error) {
	proto, err := r.compiled()
	if err != nil {
		return Result{}, err
	}
	key := maphash.String(overrunSeed, manifest)
	if known, _ := r.overruns.Get(key); known != nil {
		return Result{}, known.(error)
	}
	steps := r.allowance()
	if steps == 0 {
		return Result{}, errPostponed
	}
	// A library call, such as a pattern match, cannot be interrupted. So the script
	// gets a goroutine that can be abandoned, and its own copy of the manifest.
	b, done, own := newBudget(steps), make(chan struct{}), strings.Clone(manifest)
	var result Result
	var failure error
	go func() {
		defer close(done)
		result, failure = evaluate(proto, r.openLibs, b, own)
	}()
	if !await(done, b) {
		r.paused.Store(time.Now().Add(cooldown).UnixNano())
		r.stuck.Add(1)
		go func() { <-done; r.stuck.Add(-1) }()
		r.overruns.Add(key, errTimeout)
		return Result{}, errTimeout
	}
	if b.err == nil {
		return result, failure
	}
	return Result{}, r.overran(key, b, steps)
}

// overran decides whether an overrun is the object's own doing, and so is final.
func (r *runner) overran(key uint64, b *budget, allowance int64) error {
	timedOut := errors.Is(b.err, errTimeout)
	if allowance < maxSteps && timedOut {
		return errPostponed
	}
	if allowance == maxSteps && r.failures.Add(1) >= failuresAllowed {
		r.throttled.Store(time.Now().Add(cooldown).UnixNano())
	}
	// The clock can stop a sound script on a busy machine, so it gets a second try.
	if _, suspected := r.overruns.Get(key); timedOut && b.steps <= maxSteps && !suspected {
		r.overruns.Add(key, nil)
		return errPostponed
	}
	r.overruns.Add(key, b.err)
	return b.err
}

// await tightens the budget as time passes, and reports whether the script ended.
func await(done <-chan struct{}, b *budget) bool {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for ticks := 1; ticks <= hardTicks+graceTicks; ticks++ {
		select {
		case <-done:
			return true
		case <-ticker.C:
		}
		switch ticks {
		case softTicks:
			b.stepLimit.Store(min(b.stepLimit.Load(), fairSteps))
		case hardTicks:
			b.stepLimit.Store(0)
		}
	}
	return false
}

func evaluate(proto *lua.FunctionProto, openLibs bool, b *budget, manifest string) (result Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the health script failed: %v", cause)
		}
	}()
	state := newSandbox(b, openLibs)
	defer state.Close()
	object, err := toLua(state, gjson.Parse(manifest), 0)
	if err != nil {
		return Result{}, err
	}
	state.SetGlobal("obj", object)
	state.SetGlobal("actionParams", state.CreateTable(0, 0))
	state.Push(state.NewFunctionFromProto(proto))
	state.Push(state.NewFunction(b.meterValue))
	state.Push(state.NewFunction(b.meterIndex))
	err = state.PCall(2, lua.MultRet, nil)
	if b.err != nil {
		return Result{}, b.err
	} else if raised, ok := errors.AsType[*lua.ApiError](err); ok {
		return Result{}, errors.New(raised.Object.String()) // without the stack trace
	} else if err != nil {
		return Result{}, err
	}
	return fromLua(state.Get(-1))
}
