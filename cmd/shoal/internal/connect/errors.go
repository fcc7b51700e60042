package connect

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/pause"
)

const (
	probeTimeout   = 3 * time.Second
	rateLimitPause = 250 * time.Millisecond
	rateLimitTries = 8
)

// Error is a failed call, in the user's words.
type Error struct {
	Code    codes.Code
	Message string
}

func (e *Error) Error() string { return e.Message }

// GRPCStatus keeps the code readable by status.Code.
func (e *Error) GRPCStatus() *status.Status { return status.New(e.Code, e.Message) }

// Temporary reports whether the same call may succeed later with nothing changed by the user.
func Temporary(err error) bool {
	temporary := []codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.ResourceExhausted, codes.Aborted, codes.Canceled}
	return slices.Contains(temporary, status.Code(err))
}

func (h *Hub) withToken(ctx context.Context) (context.Context, error) {
	token, err := h.Token(ctx)
	if err != nil || token == "" {
		return ctx, err
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token), nil
}

// call bounds a request, and slows down when the hub's rate limit asks for it.
func (h *Hub) call(parent context.Context, method string, request, reply any, conn *grpc.ClientConn,
	invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	ctx, cancel := context.WithTimeout(parent, h.timeout)
	defer cancel()
	ctx, err := h.withToken(ctx)
	if err != nil {
		return err
	}
	if size := proto.Size(request.(proto.Message)); size > budget.MaxRequestBytes {
		message := fmt.Sprintf("the request is %d MiB, which is more than the hub's limit of %d MiB; send it in parts",
			(size+1<<20-1)>>20, budget.MaxRequestBytes>>20)
		return &Error{codes.InvalidArgument, message}
	}
	for try := 1; ; try++ {
		var header, trailer metadata.MD
		err = invoke(ctx, method, request, reply, conn, append(options, grpc.Header(&header), grpc.Trailer(&trailer))...)
		if err == nil {
			return nil
		}
		limited := status.Code(err) == codes.ResourceExhausted && !budget.IsTooLarge(err)
		if !limited || try == rateLimitTries || !pause.For(ctx, rateLimitPause) {
			return h.explain(parent, err, isFromHub(header, trailer))
		}
	}
}

func (h *Hub) stream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string,
	open grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	ctx, err := h.withToken(ctx)
	if err != nil {
		return nil, err
	}
	stream, err := open(ctx, desc, conn, method, options...)
	if err != nil {
		return nil, h.explain(ctx, err, false)
	}
	return &explainedStream{stream, func(err error) error {
		header, _ := stream.Header()
		// A stream that was cut has had a header, and an error that the hub did not write.
		cut := header != nil && slices.Contains([]codes.Code{codes.Unavailable, codes.Internal, codes.Unknown}, status.Code(err))
		if cut && ctx.Err() == nil {
			return &Error{codes.Unavailable, "the connection to " + h.name + " ended"}
		}
		return h.explain(ctx, err, isFromHub(header, stream.Trailer()))
	}}, nil
}

type explainedStream struct {
	grpc.ClientStream
	explain func(error) error
}

func (s *explainedStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return s.explain(err)
}

// isFromHub tells the hub's own errors from those of the network or a proxy.
func isFromHub(header, trailer metadata.MD) bool {
	types := metadata.Join(header, trailer).Get("content-type")
	return slices.ContainsFunc(types, func(t string) bool { return strings.HasPrefix(t, "application/grpc") })
}

func (h *Hub) explain(ctx context.Context, err error, fromHub bool) error {
	failure := status.Convert(err)
	e := &Error{failure.Code(), failure.Message()}
	switch {
	case ctx.Err() != nil:
		e.Code, e.Message = codes.Canceled, "stopped before "+h.name+" answered"
	case e.Code == codes.DeadlineExceeded:
		e.Message = fmt.Sprintf("%s did not answer within %s; try again, or raise --request-timeout", h.name, h.timeout)
	case budget.IsTooLarge(err):
		e.Code = codes.InvalidArgument // another try cannot help
	case !fromHub:
		return h.diagnose(ctx)
	case e.Code == codes.Unauthenticated:
		// The hub's own remedy is for any client; this one is for the command line.
		cause, _, _ := strings.Cut(e.Message, "; ")
		e.Message = h.name + " refused the login: " + cause + "; log in with --token, --token-file, SHOAL_TOKEN or --as-service-account"
		if h.tunnel != nil {
			e.Message += h.tunnel.loginHint(ctx)
		}
	case e.Code == codes.Unimplemented:
		e.Message = fmt.Sprintf("%s does not offer this (%s); check that it is a hub, and compare versions with `shoal version`",
			h.name, e.Message)
	}
	return e
}

// diagnose finds out why the hub was not reached. gRPC gives the cause only as
// text, so it asks again over HTTP/1.1, which also shows an ingress that passes nothing else.
func (h *Hub) diagnose(ctx context.Context) *Error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	response, err := h.get(ctx, "/healthz", h.tls)
	if err != nil {
		return h.unreachable(err)
	}
	_ = response.Body.Close()
	switch {
	case response.StatusCode >= http.StatusInternalServerError:
		return &Error{codes.Unavailable, fmt.Sprintf("%s answers HTTP %d; check that the hub behind that address is running",
			h.url, response.StatusCode)}
	case response.StatusCode == http.StatusBadRequest && strings.HasPrefix(h.url, "http:"):
		return &Error{codes.FailedPrecondition, h.name + " refuses plain HTTP; use https in --server"}
	}
	return &Error{codes.Unavailable, h.url + " answers HTTP/1.1, but shoal needs HTTP/2 all the way to a hub; " +
		"if an ingress is in between, turn on its gRPC or TLS passthrough support, or leave out --server to port-forward"}
}

func (h *Hub) unreachable(err error) *Error {
	if untrusted, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return &Error{codes.FailedPrecondition, fmt.Sprintf("the certificate of %s is not trusted (%v); "+
			"give the fleet's ca.crt with --ca-file, and use a name that the certificate has", h.name, untrusted.Err)}
	}
	if _, is := errors.AsType[tls.RecordHeaderError](err); is {
		return &Error{codes.FailedPrecondition, h.name + " does not speak TLS; " +
			"for a hub that runs with --insecure, as under `shoal up`, use http in --server"}
	}
	if h.tunnel != nil {
		return &Error{codes.Unavailable, fmt.Sprintf("cannot reach %s: %v", h.name, err)}
	}
	cause := err.Error()
	if _, is := errors.AsType[*net.DNSError](err); is {
		cause = "its name does not resolve"
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		cause = "nothing listens there"
	} else if errors.Is(err, context.DeadlineExceeded) {
		cause = "it does not answer"
	}
	return &Error{codes.Unavailable, fmt.Sprintf("cannot reach %s: %s; check --server (or SHOAL_SERVER), and that the hub is running",
		h.name, cause)}
}
