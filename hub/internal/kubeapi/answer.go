package kubeapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/display"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	jsonType     = "application/json"
	writeTimeout = time.Minute
	maxWarnings  = 10
)

func refuse(code int, format string, args ...any) *apierrors.StatusError {
	reason := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "", 0, false).ErrStatus.Reason
	switch code {
	case http.StatusGone:
		reason = metav1.StatusReasonExpired
	case http.StatusRequestEntityTooLarge:
		reason = metav1.StatusReasonRequestEntityTooLarge
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: oneLine(fmt.Sprintf(format, args...)),
	}}
}

func readOnly(what string) error {
	return refuse(http.StatusMethodNotAllowed, "Shoal is read-only and does not serve %.80s; use the cluster's own API server", what)
}

func statusOf(err error) *metav1.Status {
	if own, is := errors.AsType[*apierrors.StatusError](err); is {
		return &own.ErrStatus
	}
	cause := status.Convert(err)
	code := runtime.HTTPStatusFromCode(cause.Code())
	if cause.Code() == codes.OutOfRange {
		code = http.StatusGone
	} else if budget.IsTooLarge(err) {
		code = http.StatusRequestEntityTooLarge
	}
	return &refuse(code, "%s", cause.Message()).ErrStatus
}

// fail ends the answer with a Status, which within a watch is an event.
func (c *call) fail(err error) {
	failure := statusOf(err)
	if c.streaming {
		_ = c.writeEvent("ERROR", failure) // the client may be gone
		return
	}
	switch failure.Code {
	case http.StatusUnauthorized:
		c.w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		c.w.Header().Set("Retry-After", "1")
	case http.StatusMethodNotAllowed:
		c.w.Header().Set("Allow", http.MethodGet)
	}
	// Clients drop the body of a failed discovery, but they do print warnings.
	if c.discovering {
		c.warn(failure.Message)
	}
	c.w.WriteHeader(int(failure.Code))
	_ = c.writeJSON(failure)
}

func (c *call) write(parts ...[]byte) error {
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(writeTimeout))
	for _, part := range parts {
		if _, err := c.w.Write(part); err != nil {
			c.streaming = true // the headers are gone
			return err
		}
	}
	return nil
}

func (c *call) writeJSON(value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return c.write(data, []byte("\n"))
}

// beginWatch sends the headers, after which there can be no more warnings.
func (c *call) beginWatch() error {
	if !c.streaming {
		c.streaming = true
		c.w.Header().Set("X-Accel-Buffering", "no")
		c.w.WriteHeader(http.StatusOK)
		if c.onBegin != nil {
			c.onBegin()
		}
	}
	return c.flush()
}

func (c *call) flush() error {
	control := http.NewResponseController(c.w)
	// A deadline that stayed would end a quiet watch over HTTP/2.
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	return control.Flush()
}

func (c *call) writeEvent(eventType string, object any) error {
	err := c.writeJSON(struct {
		Type   string `json:"type"`
		Object any    `json:"object"`
	}{eventType, object})
	if err != nil {
		return err
	}
	return c.flush()
}

func (c *call) warn(text string) {
	if header, err := utilnet.NewWarningHeader(299, "-", fmt.Sprintf("%.600s", oneLine(text))); err == nil {
		c.w.Header().Add("Warning", header)
	}
}

// warnOf names clusters in a state, such as "is left out".
func (c *call) warnOf(clusters []*protocol.MissingCluster, state string) {
	for i, m := range clusters {
		if i == maxWarnings {
			c.warn(fmt.Sprintf("each of %d more clusters %s; see `shoal clusters`", len(clusters)-i, state))
			return
		}
		c.warn(fmt.Sprintf("cluster %s %s: %s", m.Cluster, state, m.Reason))
	}
}

// oneLine keeps text from a cluster from steering a terminal or ending a header.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if display.IsActive(r) {
			return ' '
		}
		return r
	}, text)
}

// prefers reports whether the client's first choice, among JSON and JSON as
// a kind such as "meta.k8s.io/v1/Table", is the latter.
func (c *call) prefers(kind string) (bool, error) {
	accepted := strings.Join(c.r.Header.Values("Accept"), ",")
	if strings.TrimSpace(accepted) == "" {
		return false, nil
	}
	for choice := range strings.SplitSeq(accepted, ",") {
		media, p, _ := mime.ParseMediaType(choice)
		if media != jsonType && media != "application/*" && media != "*/*" {
			continue
		} else if p["as"] == "" || p["g"]+"/"+p["v"]+"/"+p["as"] == kind {
			return p["as"] != "", nil
		}
	}
	return false, refuse(http.StatusNotAcceptable, "Shoal answers only in JSON; add %s to the Accept header", jsonType)
}
