package mirror

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shoal-fleet/shoal/agent/internal/digest"
	"github.com/shoal-fleet/shoal/agent/internal/store"
)

const (
	maxMessageBytes = 600
	maxRetryAfter   = 45 * time.Second
)

var (
	errInterrupted = errors.New("the watch is being reopened")
	errStalled     = errors.New("the list stopped answering")
	errSlow        = errors.New("the list is not answering; still waiting")
	errClosedEarly = errors.New("the server closes the watch at once")
	errUnfinished  = malformed("a watch event never ends")
	errNoVersion   = errors.New("the list has no resourceVersion, so it cannot be watched and is listed again and again")
	errTooLarge    = fmt.Errorf("an object is larger than the limit of %d MiB; exclude its kind", maxObjectBytes>>20)
)

// linkError is a failure to reach the server or to read to the end of its answer.
type linkError struct{ error }

func (e *linkError) Unwrap() error { return e.error }

func isLinkError(err error) bool {
	_, is := errors.AsType[*linkError](err)
	return is
}

func malformed(detail string) error { return fmt.Errorf("%w: %s", digest.ErrDamaged, detail) }

// refusal turns a response that is not a success into an error.
func refusal(resp *http.Response, r *response) error {
	body, _ := io.ReadAll(io.LimitReader(r.body, 64<<10))
	if r.encoding == store.Protobuf {
		body = unwrapProtobuf(body)
	}
	// A body that is not a Status came from some proxy, and may echo the request's credentials.
	err := statusError(r.encoding, body, resp.StatusCode)
	if seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After")); seconds > 0 {
		if err.ErrStatus.Details == nil {
			err.ErrStatus.Details = &metav1.StatusDetails{}
		}
		err.ErrStatus.Details.RetryAfterSeconds = int32(min(seconds, 3600))
	}
	return err
}

// statusError reads a Status. A code other than 0 overrides the one inside.
func statusError(encoding store.Encoding, raw []byte, code int) *apierrors.StatusError {
	var status metav1.Status
	var err error
	if encoding == store.Protobuf {
		err = status.Unmarshal(raw)
	} else {
		err = json.Unmarshal(raw, &status)
	}
	if err != nil || status.Status == "" {
		status = metav1.Status{}
	}
	if code != 0 {
		status.Code = int32(code)
	}
	text := strings.TrimSpace(fmt.Sprintf("%d %s", status.Code, http.StatusText(int(status.Code))))
	if status.Message != "" && status.Message != http.StatusText(int(status.Code)) {
		text += ": " + strings.ToValidUTF8(status.Message[:min(len(status.Message), maxMessageBytes)], "")
	}
	status.Message = text
	return &apierrors.StatusError{ErrStatus: status}
}

// statusCode is 0 unless the server answered with an error.
func statusCode(err error) int {
	if status, is := errors.AsType[*apierrors.StatusError](err); is {
		return int(status.ErrStatus.Code)
	}
	return 0
}

// isFinal reports whether asking again at once would get the same answer.
func isFinal(err error) bool {
	code := statusCode(err)
	return errors.Is(err, errTooLarge) || (code >= 400 && code < 500 && code != http.StatusTooManyRequests && code != http.StatusRequestTimeout)
}

func isFromTheFuture(err error) bool {
	return apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

// cannotResume reports whether a watch's error means that only a list helps.
func cannotResume(err error) bool {
	switch statusCode(err) {
	case http.StatusGone, http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusUnprocessableEntity, http.StatusNotImplemented:
		return true
	}
	return isFromTheFuture(err)
}

func retryAfter(err error) time.Duration {
	seconds, _ := apierrors.SuggestsClientDelay(err)
	if seconds <= 0 {
		return 0
	}
	// Jitter may only lengthen what the server asked for.
	delay := min(time.Duration(seconds)*time.Second, maxRetryAfter)
	return 2*delay - jitter(delay)
}
