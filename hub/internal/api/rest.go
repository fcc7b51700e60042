package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/internal/textfile"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	bodyTimeout    = time.Minute
	answerTimeout  = 3 * time.Minute
	eventHeartbeat = 5 * time.Second
	// maxDiscardedBytes is how much of a refused body is read past.
	maxDiscardedBytes = 4 * budget.MaxRequestBytes
)

var acceptedHeader = metadata.Pairs("shoal-accepted", "true")

// REST serves /v1 by calling the service through conn.
func REST(ctx context.Context, conn grpc.ClientConnInterface) (http.Handler, error) {
	conn = checkedConn{budget.Conn{ClientConnInterface: conn}}
	client := protocol.NewShoalClient(conn)
	codec := &jsonCodec{runtime.JSONPb{MarshalOptions: protojson.MarshalOptions{EmitUnpopulated: true}}}
	gateway := runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, codec),
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptReserved),
		runtime.WithDisablePathLengthFallback(),
		runtime.WithIncomingHeaderMatcher(func(string) (string, bool) { return "", false }),
		runtime.WithOutgoingHeaderMatcher(func(string) (string, bool) { return "", false }),
		runtime.WithErrorHandler(writeRESTError),
		runtime.WithRoutingErrorHandler(writeNoRoute),
	)
	incidents := protocol.NewIncidentsClient(conn)
	if err := errors.Join(
		protocol.RegisterShoalHandlerClient(ctx, gateway, client),
		protocol.RegisterConnectorsHandlerClient(ctx, gateway, protocol.NewConnectorsClient(conn)),
		protocol.RegisterHistoryHandlerClient(ctx, gateway, protocol.NewHistoryClient(conn)),
		protocol.RegisterReleasesHandlerClient(ctx, gateway, protocol.NewReleasesClient(conn)),
		protocol.RegisterAccessHandlerClient(ctx, gateway, protocol.NewAccessClient(conn)),
		protocol.RegisterIncidentsHandlerClient(ctx, gateway, incidents),
	); err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		// The gateway must see the path as it was sent, since a cluster's URL has slashes in it.
		r.URL.RawPath = r.URL.EscapedPath()
		r, err := withParameters(r)
		if err == nil && r.Method != http.MethodGet {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
			err = readBody(r)
		}
		if err == nil && r.Method == http.MethodGet && r.URL.Path == "/v1/watch" {
			err = serveEvents(w, r, codec, &protocol.WatchRequest{}, client.Watch)
		} else if err == nil && r.Method == http.MethodGet && r.URL.Path == "/v1/logs" {
			err = serveEvents(w, r, codec, &protocol.LogsRequest{}, incidents.StreamLogs)
		} else if err == nil {
			// An answer is drawn for until it is written, so a client that does not read must not keep it for ever.
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(answerTimeout))
			gateway.ServeHTTP(w, r)
		}
		if err != nil {
			writeRESTError(r.Context(), gateway, codec, w, r, err)
		}
	}), nil
}

func writeNoRoute(ctx context.Context, mux *runtime.ServeMux, m runtime.Marshaler, w http.ResponseWriter, r *http.Request, code int) {
	cause := status.Errorf(codes.NotFound, "%.20s %.200q is not a route of the API; docs/api.md lists them", r.Method, r.URL.Path)
	writeRESTError(ctx, mux, m, w, r, &runtime.HTTPStatusError{HTTPStatus: code, Err: cause})
}

func writeRESTError(ctx context.Context, mux *runtime.ServeMux, m runtime.Marshaler, w http.ResponseWriter, r *http.Request, err error) {
	if status.Code(err) == codes.Unauthenticated {
		// The default handler would put the message, which may quote the caller, into the header.
		w = challengeWriter{w}
	} else if budget.IsTooLarge(err) {
		err = &runtime.HTTPStatusError{HTTPStatus: http.StatusRequestEntityTooLarge, Err: err}
	} else if status.Code(err) == codes.ResourceExhausted {
		w.Header().Set("Retry-After", "1")
	}
	runtime.DefaultHTTPErrorHandler(runtime.NewServerMetadataContext(ctx, runtime.ServerMetadata{}), mux, m, w, r, err)
}

type challengeWriter struct{ http.ResponseWriter }

func (w challengeWriter) WriteHeader(code int) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	w.ResponseWriter.WriteHeader(code)
}

// readBody reads a body as people save it, and pays for decoding it.
func readBody(r *http.Request) error {
	tooLarge := budget.TooLarge("the body is larger than the limit of %d MiB; send it in parts", budget.MaxRequestBytes>>20)
	// A client that is still sending would get a reset connection in place of the refusal.
	defer func(rest io.Reader) { _, _ = io.CopyN(io.Discard, rest, maxDiscardedBytes) }(r.Body)
	if r.ContentLength > budget.MaxRequestBytes {
		return tooLarge
	}
	raw, err := io.ReadAll(drawingReader{r.Context(), io.LimitReader(r.Body, budget.MaxRequestBytes+1)})
	switch {
	case len(raw) > budget.MaxRequestBytes:
		return tooLarge
	case status.Code(err) == codes.ResourceExhausted:
		return err
	case err == nil:
		raw, err = textfile.Decode(raw)
	}
	if err != nil {
		return badRequest(fmt.Errorf("the body: %w", err))
	}
	r.Body = io.NopCloser(bytes.NewReader(raw))
	return budget.Draw(r.Context(), budget.JSONCost(raw))
}

// drawingReader pays for bytes as they come, so that a length which is only claimed costs nothing.
type drawingReader struct {
	ctx context.Context
	io.Reader
}

func (r drawingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	return n, cmp.Or(budget.Draw(r.ctx, 2*int64(n)), err)
}

// jsonCodec keeps bodies out of its errors.
type jsonCodec struct{ runtime.JSONPb }

func (c *jsonCodec) NewDecoder(body io.Reader) runtime.Decoder {
	return runtime.DecoderFunc(func(message any) error {
		raw, err := io.ReadAll(body)
		if err != nil || len(raw) == 0 {
			return err
		}
		if err := (protojson.UnmarshalOptions{RecursionLimit: maxBodyDepth}).Unmarshal(raw, message.(proto.Message)); err != nil {
			return fmt.Errorf("the body is not the JSON of this route %s; docs/api.md lists its fields", safePart.FindString(err.Error()))
		}
		return nil
	})
}

const maxBodyDepth = 200

// safePart is the part of a decoding error that cannot be a credential.
var safePart = regexp.MustCompile(`\(line \d+:\d+\)(: (unknown|duplicate) field "\w{1,40}")?`)

// serveEvents returns an error only while nothing has been written.
func serveEvents[Request proto.Message, Event any](w http.ResponseWriter, r *http.Request, codec *jsonCodec,
	request Request, open func(context.Context, Request, ...grpc.CallOption) (grpc.ServerStreamingClient[Event], error),
) error {
	if err := checkParameters(r, request, ""); err != nil {
		return err
	}
	if err := runtime.PopulateQueryParameters(request, r.URL.Query(), utilities.NewDoubleArray(nil)); err != nil {
		return badRequest(err)
	}
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(r.Context(), "authorization", r.Header.Get("Authorization")))
	defer cancel()
	stream, err := open(ctx, request)
	if err != nil {
		return err
	}
	if header, _ := stream.Header(); len(header.Get("shoal-accepted")) == 0 {
		_, err := stream.Recv()
		return err
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")

	frames := make(chan []byte, 16)
	go func() {
		defer close(frames)
		for {
			frame, last := eventFrame(codec, stream.Recv)
			if !pause.Send(ctx, frames, frame) || last {
				return
			}
		}
	}()
	writeFrames(w, frames)
	return nil
}

func eventFrame[Event any](codec *jsonCodec, receive func() (*Event, error)) (frame []byte, last bool) {
	event, err := receive()
	if errors.Is(err, io.EOF) {
		return nil, true
	} else if err != nil {
		data, _ := codec.Marshal(status.Convert(err).Proto())
		return fmt.Appendf(nil, "event: error\ndata: %s\n\n", data), true
	}
	data, _ := codec.Marshal(event) // it was just decoded
	return fmt.Appendf(nil, "data: %s\n\n", data), false
}

func writeFrames(w http.ResponseWriter, frames <-chan []byte) {
	control, heartbeats := http.NewResponseController(w), time.Tick(eventHeartbeat)
	for frame, open := []byte(": watching\n\n"), true; open; {
		_ = control.SetWriteDeadline(time.Now().Add(bodyTimeout))
		if _, err := w.Write(frame); err != nil || (len(frames) == 0 && control.Flush() != nil) {
			return
		}
		select {
		case frame, open = <-frames:
		case <-heartbeats:
			frame = []byte(":\n\n")
		}
	}
}
