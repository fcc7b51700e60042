package kubeapi

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/shoal-fleet/shoal/internal/display"
	"github.com/shoal-fleet/shoal/protocol"
)

// kubeletTime is how a kubelet writes the time of a line.
const kubeletTime = "2006-01-02T15:04:05.000000000Z07:00"

// serveLog answers pods/log.
func (r *read) serveLog(ctx context.Context) error {
	request, limit, err := r.logRequest()
	if err != nil {
		return err
	}
	if r.fleetWide() {
		request.Cluster, err = r.clusterOfObject(ctx)
		if err != nil {
			return err
		}
	}
	stream, err := r.client.StreamLogs(ctx, request)
	if err != nil {
		return err
	}
	batch, err := stream.Recv()
	if err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	for err = r.beginWatch(); err == nil && limit > 0; {
		text := logText(batch.Lines, r.flag("timestamps"))
		text = text[:min(int64(len(text)), limit)]
		limit -= int64(len(text))
		if err = errors.Join(r.write(text), r.flush()); err == nil && limit > 0 {
			batch, err = stream.Recv()
		}
	}
	if err != nil && !errors.Is(err, io.EOF) && ctx.Err() == nil {
		// Text has no place for an error, and a clean end would pass for that of the log.
		_ = r.write([]byte("shoal: the log broke off: " + statusOf(err).Message + "\n"))
		_ = r.flush()
		panic(http.ErrAbortHandler)
	}
	return nil
}

func (r *read) flag(name string) bool {
	set, _ := strconv.ParseBool(r.query.Get(name))
	return set
}

func (r *read) logRequest() (_ *protocol.LogsRequest, limitBytes int64, err error) {
	count := func(name string, otherwise int64) int64 {
		if !r.query.Has(name) {
			return otherwise
		}
		n, failure := strconv.ParseInt(r.query.Get(name), 10, 64)
		if failure != nil || n < 0 {
			err = refuse(http.StatusBadRequest, "%s is not a count; give a whole number from 0 up", name)
		}
		return n
	}
	request := &protocol.LogsRequest{
		Cluster: r.served.Cluster, Namespace: r.namespace, Pod: r.name, Container: strings.ToValidUTF8(r.query.Get("container"), "?"),
		Follow: r.flag("follow"), Previous: r.flag("previous"), Since: strings.ToValidUTF8(r.query.Get("sinceTime"), "?"),
	}
	if seconds := count("sinceSeconds", -1); seconds >= 0 {
		request.Since = (time.Duration(min(seconds, math.MaxInt32)) * time.Second).String()
	}
	if lines := count("tailLines", -1); lines >= 0 {
		request.Tail = new(int32(min(lines, math.MaxInt32)))
	}
	limitBytes = count("limitBytes", math.MaxInt64)
	if stream := r.query.Get("stream"); stream != "" && stream != "All" {
		err = refuse(http.StatusBadRequest, "Shoal does not tell a container's output from its errors; leave out stream")
	}
	return request, limitBytes, err
}

// logText spells out the characters that a terminal would act on, except for tabs.
func logText(lines []*protocol.LogLine, timestamps bool) (text []byte) {
	for _, line := range lines {
		if timestamps && line.Time != nil {
			text = append(line.Time.AsTime().AppendFormat(text, kubeletTime), ' ')
		}
		columns := strings.Split(line.Text, "\t")
		for i, column := range columns {
			columns[i] = display.Clean(column)
		}
		text = append(text, strings.Join(columns, "\t")...)
		if line.Truncated {
			text = append(text, " [truncated]"...)
		}
		text = append(text, '\n')
	}
	return text
}
