package management

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// The server is asked to end each watch after watchTime. One that stays silent
	// for much longer is dead, whatever a proxy says to pings.
	watchTime    = 10 * time.Second
	silenceLimit = 25 * time.Second
	answerLimit  = 8 * time.Second
	listLimit    = 30 * time.Second
	pageSize     = 250

	firstRetry = 250 * time.Millisecond
	lastRetry  = 3 * time.Second
	// absentPeriod is how often a kind that is not served is asked for again.
	absentPeriod = 2 * time.Second
)

var errNotJSON = errors.New("the answer is not the JSON of a Kubernetes API server")

// feed lists and watches one kind. Unlike an informer it can say when it was
// last current, and takes a kind that is not served for an empty one.
type feed[T any] struct {
	table[T]
	link       *link
	what, path string
	selectors  map[string]string
	// optional allows the kind to be forbidden, and custom allows it not to be served.
	optional, custom bool
	// reduce returns nil for an object to leave out.
	reduce func(key objectKey, data []byte) *T

	// version is where the watch resumes, or "" if a list is due.
	version string
	retry   time.Duration
}

func (f *feed[T]) run(ctx context.Context) {
	var last error
	for ctx.Err() == nil {
		began := time.Now()
		err := f.follow(ctx, last)
		switch {
		case ctx.Err() != nil:
		case err == nil:
			sleep(ctx, wait.Jitter(firstRetry, 1)-time.Since(began))
		default:
			f.version = "" // the server may come back from a backup
			sleep(ctx, wait.Jitter(f.failed(err, last), 0.3))
		}
		last = err
	}
}

// follow lists if that is due, and then watches once.
func (f *feed[T]) follow(ctx context.Context, last error) error {
	if errors.Is(last, errSilent) {
		// A list is given long to answer, so ask something quick until the server is back.
		err := f.link.get(ctx, "/version", nil, answerLimit, answerLimit, func(io.Reader) error { return nil })
		if _, answered := errors.AsType[*apierrors.StatusError](err); err != nil && !answered {
			return err
		}
	}
	listed := f.version == ""
	if listed {
		if err := f.list(ctx); err != nil {
			return err
		}
	}
	err := f.watch(ctx)
	if !listed && (apierrors.IsResourceExpired(err) || apierrors.IsGone(err)) {
		f.version = ""
		return nil
	}
	return err
}

// failed records an error, and returns how long to wait.
func (f *feed[T]) failed(err, last error) time.Duration {
	switch {
	case f.custom && apierrors.IsNotFound(err):
		// A server that is starting can answer 404 too, so objects go only at the second.
		if len(f.items) == 0 || apierrors.IsNotFound(last) {
			f.replace(nil)
			f.confirm("")
		}
		return absentPeriod
	case f.optional && apierrors.IsForbidden(err) && len(f.items) == 0:
		f.replace(nil)
		f.confirm(fmt.Sprintf("Shoal may not list and watch %s; grant that in its Role", f.what))
		return lastRetry
	}
	f.fail(fmt.Sprintf("cannot read %s from the management cluster %s: %v", f.what, f.link.host, err))
	f.retry = min(max(2*f.retry, firstRetry), lastRetry)
	return f.retry
}

func (f *feed[T]) query() url.Values {
	query := url.Values{}
	for key, value := range f.selectors {
		query.Set(key, value)
	}
	return query
}

// list changes nothing until it has every page.
func (f *feed[T]) list(ctx context.Context) error {
	items, query := map[objectKey]*T{}, f.query()
	query.Set("limit", strconv.Itoa(pageSize))
	for {
		var page struct {
			Metadata metav1.ListMeta
			Items    []json.RawMessage
		}
		err := f.link.get(ctx, f.path, query, listLimit, silenceLimit, func(body io.Reader) error {
			data, err := io.ReadAll(body)
			if err == nil && (json.Unmarshal(data, &page) != nil || page.Metadata.ResourceVersion == "") {
				return errNotJSON
			}
			return err
		})
		if err != nil {
			return err
		}
		for _, data := range page.Items {
			key, _ := identify(data)
			if item := f.reduce(key, data); item != nil {
				items[key] = item
			}
		}
		if page.Metadata.Continue == "" {
			f.version = page.Metadata.ResourceVersion
			f.replace(items)
			return nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}

// watch returns nil when a watch that was open can be resumed.
func (f *feed[T]) watch(ctx context.Context) error {
	query := f.query()
	query.Set("watch", "true")
	query.Set("allowWatchBookmarks", "true")
	query.Set("resourceVersion", f.version)
	query.Set("timeoutSeconds", strconv.Itoa(int(wait.Jitter(watchTime, 0.5).Seconds())))
	return f.link.get(ctx, f.path, query, answerLimit, silenceLimit, func(body io.Reader) error {
		f.confirm("")
		for decoder := json.NewDecoder(body); ; {
			var event struct {
				Type   string
				Object json.RawMessage
			}
			err := decoder.Decode(&event)
			if _, garbled := errors.AsType[*json.SyntaxError](err); garbled {
				return errNotJSON
			}
			if err != nil {
				f.retry = 0
				return nil //nolint:nilerr // if the server is gone, the next watch says so
			}
			if err := f.handle(event.Type, event.Object); err != nil {
				return err
			}
		}
	})
}

func (f *feed[T]) handle(event string, data []byte) error {
	key, version := identify(data)
	switch event {
	case "ADDED", "MODIFIED":
		f.set(key, f.reduce(key, data))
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
