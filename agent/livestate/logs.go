package livestate

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/types/known/timestamppb"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// concurrentLogs bounds the logs that are read from one API server.
	concurrentLogs    = 128
	maxLogLineBytes   = 64 << 10
	logBatchBytes     = 32 << 10
	logBytesPerSecond = 4 << 20
	// logLineBytes is what a line counts for besides its text.
	logLineBytes = 64
)

// ReadLog reads the log of the request's Pod from the API server, and keeps none of it. The first batch
// is empty, and says that the server has accepted. Errors are classified as those of ReadObjects are.
func (c *Cache) ReadLog(ctx context.Context, request *protocol.LogsRequest, deliver func(*protocol.LogBatch) error) error {
	v, err := c.view()
	if err != nil {
		return err
	}
	query, err := logQuery(request)
	if err != nil {
		return err
	}
	// The cache knows only the Pods that may be shown, and their names are safe in a path.
	key := store.Key{GroupKind: store.Pods, Namespace: request.Namespace, Name: request.Pod}
	if feed := v.status.Feed(store.Pods, key.Namespace); feed == nil || feed.Hidden {
		return v.notWatched(key)
	} else if known := v.g.Store().Get(key) != nil; !known && v.status.Stale(feed.Trust) {
		return v.cannotTell(key.String())
	} else if !known {
		return v.noSuchObject(key)
	}
	if !v.liveLogs.TryAcquire(1) {
		message := fmt.Sprintf("cluster %s is at its limit of %d logs at once; try again shortly", v.id, concurrentLogs)
		return apierrors.NewTooManyRequests(message, 1)
	}
	defer v.liveLogs.Release(1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.syncer.ctx, cancel)()
	var left atomic.Bool
	if !v.tenant.hasKey(key) {
		go func() {
			left.Store(c.awaitHidden(ctx, key))
			cancel()
		}()
	}
	err = v.g.ReadLog(ctx, key.Namespace, key.Name, query, func(log io.Reader) error { return relayLog(ctx, log, deliver) })
	switch {
	case err == nil:
		return nil
	case left.Load():
		return v.noSuchObject(key)
	case c.syncer.ctx.Err() != nil:
		return ErrStopped
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; let Shoal's account get pods/log, as `shoal clusters add --logs` does", err)
	}
	return err
}

// awaitHidden reports whether an object left a tenant's apps before ctx ended.
func (c *Cache) awaitHidden(ctx context.Context, key store.Key) bool {
	return wait.PollUntilContextCancel(ctx, time.Second, false, func(context.Context) (bool, error) {
		v, err := c.view()
		return err == nil && v.g.Store().Get(key) == nil && v.g.Store().Whole().Get(key) != nil, nil
	}) == nil
}

func logQuery(r *protocol.LogsRequest) (url.Values, error) {
	query := url.Values{"timestamps": {"true"}, "follow": {strconv.FormatBool(r.Follow)}, "previous": {strconv.FormatBool(r.Previous)}}
	since, err := filter.Time("since", r.Since, time.Now())
	if err != nil {
		return nil, invalid("%v", err)
	}
	if !since.IsZero() {
		query.Set("sinceTime", since.UTC().Format(time.RFC3339))
	}
	if r.Container != "" {
		query.Set("container", r.Container)
	}
	if r.Tail != nil {
		query.Set("tailLines", strconv.Itoa(int(*r.Tail)))
	}
	return query, nil
}

// relayLog sends a batch whenever it is full, or no further line is at hand.
func relayLog(ctx context.Context, log io.Reader, deliver func(*protocol.LogBatch) error) error {
	in, pace := bufio.NewReaderSize(log, maxLogLineBytes), rate.NewLimiter(logBytesPerSecond, logBytesPerSecond)
	batch, size := &protocol.LogBatch{}, 0
	for readErr := error(nil); ; {
		waiting, _ := in.Peek(in.Buffered())
		if size >= logBatchBytes || readErr != nil || bytes.IndexByte(waiting, '\n') < 0 {
			if err := deliver(batch); err != nil {
				return err
			}
			batch, size = &protocol.LogBatch{}, 0
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
		var line *protocol.LogLine
		line, readErr = readLogLine(ctx, in, pace)
		if line != nil {
			batch.Lines, size = append(batch.Lines, line), size+len(line.Text)+logLineBytes
		}
	}
}

// readLogLine gives no line that a failure cut short, since it will be read again.
func readLogLine(ctx context.Context, in *bufio.Reader, pace *rate.Limiter) (line *protocol.LogLine, err error) {
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = in.ReadSlice('\n')
		if line != nil {
			line.Truncated = line.Truncated || len(bytes.TrimRight(part, "\r\n")) > 0
		} else if len(part) > 0 {
			line = parseLogLine(part)
		}
		if err := pace.WaitN(ctx, len(part)+logLineBytes); err != nil {
			return nil, err
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return line, err
}

func parseLogLine(text []byte) *protocol.LogLine {
	line := &protocol.LogLine{}
	text = bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
	stamp, rest, _ := bytes.Cut(text, []byte(" "))
	if at, err := time.Parse(time.RFC3339Nano, string(stamp)); err == nil {
		line.Time, text = timestamppb.New(at), rest
	}
	line.Text = store.Text(string(text))
	return line
}
