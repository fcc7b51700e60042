// Package kubewire writes the envelopes of the Kubernetes API, in JSON and in
// protobuf, for the fault proxy and the simulator.
package kubewire

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The content types of the API.
const (
	JSON     = "application/json"
	Protobuf = "application/vnd.kubernetes.protobuf"
)

const frameHeaderSize = 4

// IsProtobuf says whether a Content-Type or Accept header names protobuf.
func IsProtobuf(header string) bool { return strings.Contains(header, Protobuf) }

// Status is the failure that an API server reports with an HTTP code.
func Status(code int, message string) *metav1.Status {
	reason := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "", 0, false).ErrStatus.Reason
	switch code {
	case http.StatusGone:
		reason = metav1.StatusReasonExpired
	case http.StatusBadRequest:
		reason = metav1.StatusReasonBadRequest
	}
	return &metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: message,
	}
}

// WriteStatus answers a request with a failure.
func WriteStatus(w http.ResponseWriter, code int, message string) {
	w.Header().Set("Content-Type", JSON)
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(Status(code, message))
}

// AppendEnvelope appends what precedes a protobuf message of the given size.
func AppendEnvelope(buffer []byte, apiVersion, kind string, size int) []byte {
	buffer = append(buffer, "k8s\x00"...)
	buffer = AppendFieldHeader(buffer, 1, FieldSize(len(apiVersion))+FieldSize(len(kind)))
	buffer = append(AppendFieldHeader(buffer, 1, len(apiVersion)), apiVersion...)
	buffer = append(AppendFieldHeader(buffer, 2, len(kind)), kind...)
	return AppendFieldHeader(buffer, 2, size)
}

// AppendFieldHeader appends the tag and length of a string or message field.
func AppendFieldHeader(buffer []byte, field protowire.Number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(buffer, field, protowire.BytesType), uint64(size))
}

// FieldSize is the encoded size of a string or message field numbered below 16.
func FieldSize(size int) int { return 1 + protowire.SizeBytes(size) }

// AppendEvent appends a framed watch event. A protobuf object has its envelope already.
func AppendEvent(buffer []byte, protobuf bool, eventType string, object []byte) []byte {
	if !protobuf {
		buffer = append(append(buffer, `{"type":"`...), eventType...)
		buffer = append(append(buffer, `","object":`...), object...)
		return append(buffer, "}\n"...)
	}
	buffer = binary.BigEndian.AppendUint32(buffer, uint32(FieldSize(len(eventType))+FieldSize(FieldSize(len(object)))))
	buffer = append(AppendFieldHeader(buffer, 1, len(eventType)), eventType...)
	buffer = AppendFieldHeader(buffer, 2, FieldSize(len(object)))
	return append(AppendFieldHeader(buffer, 1, len(object)), object...)
}

// ErrorEvent is a framed watch event that reports a failure.
func ErrorEvent(protobuf bool, code int, message string) []byte {
	status := Status(code, message)
	if !protobuf {
		object, _ := json.Marshal(status) // A Status always marshals.
		return AppendEvent(nil, false, "ERROR", object)
	}
	object, _ := status.Marshal()
	return AppendEvent(nil, true, "ERROR", append(AppendEnvelope(nil, "v1", "Status", len(object)), object...))
}

// ReadEvent reads one watch event with its framing.
func ReadEvent(stream *bufio.Reader, protobuf bool) ([]byte, error) {
	if !protobuf {
		return stream.ReadBytes('\n')
	}
	header, err := stream.Peek(frameHeaderSize)
	if err != nil {
		return nil, err
	}
	event := make([]byte, frameHeaderSize+int(binary.BigEndian.Uint32(header)))
	n, err := io.ReadFull(stream, event)
	return event[:n], err
}
