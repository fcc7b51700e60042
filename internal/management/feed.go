package management

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shoal-fleet/shoal/internal/listwatch"
	"github.com/shoal-fleet/shoal/internal/pause"
)

const (
	// The server is asked to end each watch after between watchTime and twice that.
	watchTime    = 90 * time.Second
	silenceLimit = 25 * time.Second
	answerLimit  = 8 * time.Second
	listLimit    = 30 * time.Second
	pageSize     = 250
	pageAttempts = 5

	// A kind that is not served, or is optional and forbidden, is asked for again within these bounds.
	minAbsentBackoff    = 2 * time.Second
	maxAbsentBackoff    = time.Minute
	maxInventoryBackoff = 10 * time.Second
)

// timing gives the backoff that agents have toward clusters by default.
var timing = listwatch.Timing{ConfirmInterval: 10 * time.Second}

var errNotJSON = errors.New("the answer is not the JSON of a Kubernetes API server")

// feed lists and watches one kind, as its cycle says. Unlike an informer it can say
// when it was last current, and takes a kind that is not served for an empty one.
type feed[T any] struct {
	table[T]
	link       *link
	what, path string
	selectors  url.Values
	// optional allows the kind to be forbidden, and custom allows it not to be served.
	optional, custom bool
	// versions, if set, has the path in each version of an inventory's kind, best first.
	versions []string
	// only, if set, has the feed read metadata, and fetch by name the core objects that it accepts.
	only func(key objectKey, metadata []byte) bool
	// reduce returns nil for an object to leave out.
	reduce func(key objectKey, data []byte) *T

	// version is where the watch resumes, and absences counts the refusals in a row.
	version  string
	absences int

	cycleMu sync.Mutex
	cycle   listwatch.Cycle
	// open is the watch of the moment, or nil.
	open atomic.Pointer[openWatch]
}

type openWatch struct {
	listwatch.Probed
	*response
}

func (f *feed[T]) step(event listwatch.Event) (listwatch.Cycle, listwatch.Effect) {
	f.cycleMu.Lock()
	defer f.cycleMu.Unlock()
	f.cycle.Timing = timing
	effect := f.cycle.Step(time.Now(), event)
	return f.cycle, effect
}

func (f *feed[T]) run(ctx context.Context) {
	var end listwatch.Ended
	for ctx.Err() == nil {
		began := time.Now()
		end = f.attempt(ctx, end.Err)
		if ctx.Err() == nil {
			// A server that ends every watch at once must not cause a tight loop.
			pause.For(ctx, max(f.ended(end), listwatch.SettleTime-time.Since(began)))
		}
	}
}

// attempt lists if that is due, and then watches once.
func (f *feed[T]) attempt(ctx context.Context, last error) listwatch.Ended {
	if errors.Is(last, errSilent) {
		// A list is given long to answer, so ask something quick until the server is back.
		if _, err := f.link.probe(ctx); err != nil && listwatch.StatusCode(err) == 0 {
			return listwatch.Ended{Err: err, List: true}
		}
	}
	if cycle, _ := f.step(listwatch.Attempt{}); cycle.NeedsList() {
		started := time.Now()
		if err := f.list(ctx); err != nil {
			return listwatch.Ended{Err: err, List: true}
		}
		f.step(listwatch.ListEnded{Started: started, Version: f.version})
	}
	return listwatch.Ended{Err: f.watch(ctx)}
}

// ended records how an attempt ended, and returns how long to wait.
func (f *feed[T]) ended(end listwatch.Ended) time.Duration {
	cycle, effect := f.step(end)
	code := listwatch.StatusCode(end.Err)
	absent := f.custom && code == http.StatusNotFound
	forbidden := f.optional && code == http.StatusForbidden && len(f.items) == 0
	if end.Err != nil && code != http.StatusTooManyRequests {
		// The server may come back from a backup. One that is only busy must not be given lists to do.
		f.step(listwatch.Rewound{})
	}
	switch {
	case len(f.versions) > 0 && code == http.StatusNotFound:
		return f.tryNextVersion()
	case forbidden:
		f.replace(nil)
		f.confirm(fmt.Sprintf("Shoal may not list and watch %s; grant that in its Role", f.what))
	case absent:
		// A server that is starting can answer 404 too, so objects go only at the second.
		if len(f.items) == 0 || f.absences > 0 {
			f.replace(nil)
			f.confirm("")
		}
	default:
		if end.Err != nil && (code != http.StatusGone || cycle.Problem != nil) {
			f.fail(fmt.Sprintf("cannot read %s from %s %s: %v", f.what, f.link.name, f.link.host, end.Err))
		}
		f.absences = 0
		return effect.Wait
	}
	f.absences++
	return max(minAbsentBackoff, listwatch.Backoff(f.absences+3, maxAbsentBackoff))
}

// tryNextVersion says that the kind is not served once every version has been refused in a row.
func (f *feed[T]) tryNextVersion() time.Duration {
	f.path = f.versions[(slices.Index(f.versions, f.path)+1)%len(f.versions)]
	f.absences++
	if f.absences%len(f.versions) != 0 {
		return 0
	}
	f.vanish(fmt.Sprintf("%s %s does not serve %s; install their CRD, or take them out of --clusters-from",
		f.link.name, f.link.host, f.what))
	return listwatch.Backoff(f.absences/len(f.versions)+2, maxInventoryBackoff)
}

// probed takes the result of a probe. Where that does not speak for the watch, opening it again will.
func (f *feed[T]) probed(socket net.Conn, err error) {
	w := f.open.Load()
	if w == nil {
		return
	}
	if errors.Is(err, errSilent) {
		w.cancel(err)
		return
	}
	event := w.Probed
	event.SameConnection, event.CheckedAt = socket != nil && socket == w.socket, time.Now()
	if cycle, effect := f.step(event); effect.Cancel != nil {
		w.cancel(effect.Cancel)
	} else if event.SameConnection && cycle.State == listwatch.Watching {
		f.renew()
	}
}

func (f *feed[T]) query() url.Values {
	query := url.Values{}
	maps.Copy(query, f.selectors)
	return query
}

// list changes nothing until it has every page.
func (f *feed[T]) list(ctx context.Context) error {
	items, query := map[objectKey]*T{}, f.query()
	query.Set("limit", strconv.Itoa(pageSize))
	for {
		page, err := f.page(ctx, query)
		if err != nil {
			return err
		}
		if err := f.addPage(ctx, items, page); err != nil {
			return err
		}
		if page.Metadata.Continue == "" {
			f.version = page.Metadata.ResourceVersion
			f.replace(items)
			return nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}

type page struct {
	Metadata metav1.ListMeta
	Items    []json.RawMessage
}

// page waits for a busy server where giving up would waste the pages before.
func (f *feed[T]) page(ctx context.Context, query url.Values) (p page, err error) {
	data, err := f.link.read(ctx, f.path, query, f.accept(metadataList))
	for try := 1; apierrors.IsTooManyRequests(err) && query.Has("continue") && try < pageAttempts; try++ {
		pause.For(ctx, max(timing.Backoff(try), listwatch.RetryAfter(err)))
		data, err = f.link.read(ctx, f.path, query, f.accept(metadataList))
	}
	if err == nil && (json.Unmarshal(data, &p) != nil || p.Metadata.ResourceVersion == "") {
		return p, errNotJSON
	}
	return p, err
}

// watch returns nil when a watch that was open can be resumed.
func (f *feed[T]) watch(ctx context.Context) error {
	query, lifetime, opened := f.query(), wait.Jitter(watchTime, 1), time.Now()
	query.Set("watch", "true")
	query.Set("allowWatchBookmarks", "true")
	query.Set("resourceVersion", f.version)
	query.Set("timeoutSeconds", strconv.Itoa(int(lifetime.Seconds())))
	resp, err := f.link.get(ctx, f.path, query, f.accept(metadataWatch), answerLimit, lifetime+silenceLimit)
	if err != nil {
		return err
	}
	defer resp.close()
	f.absences = 0
	f.confirm("")
	f.step(listwatch.WatchOpened{})
	f.open.Store(&openWatch{listwatch.Probed{OpenedAt: opened, AnsweredAt: time.Now(), EndsAt: time.Now().Add(lifetime)}, resp})
	defer f.open.Store(nil)
	for decoder := json.NewDecoder(resp); ; {
		var event struct {
			Type   string
			Object json.RawMessage
		}
		err := decoder.Decode(&event)
		if _, garbled := errors.AsType[*json.SyntaxError](err); garbled {
			return errNotJSON
		} else if errors.Is(err, errSilent) || errors.Is(err, net.ErrClosed) {
			// Only a request that got no answer closes a connection that is in use.
			return errSilent
		} else if err != nil {
			return nil //nolint:nilerr // if the server is gone, the next watch says so
		}
		if err := f.handle(ctx, event.Type, event.Object); err != nil {
			return err
		}
	}
}

func (f *feed[T]) handle(ctx context.Context, event string, data []byte) error {
	key, version := identify(data)
	switch event {
	case "ADDED", "MODIFIED":
		item, err := f.item(ctx, data)
		if err != nil {
			return err
		}
		f.set(key, item)
	case "DELETED":
		f.set(key, nil)
	case "BOOKMARK":
	default:
		failure := &apierrors.StatusError{}
		if json.Unmarshal(data, &failure.ErrStatus) != nil || failure.ErrStatus.Code == 0 {
			return errNotJSON
		}
		return failure
	}
	f.version = version
	return nil
}

func identify(data []byte) (key objectKey, version string) {
	meta := gjson.GetManyBytes(data, "metadata.namespace", "metadata.name", "metadata.resourceVersion")
	return objectKey{meta[0].Str, meta[1].Str}, meta[2].Str
}
