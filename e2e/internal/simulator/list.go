package simulator

import (
	"fmt"
	"net/http"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shoal-fleet/shoal/e2e/internal/kubewire"
)

const (
	writeSize   = 64 << 10
	tokenFormat = "%d-%d" // The list's revision and the next index.
)

func (q *request) list(w http.ResponseWriter) {
	revision, next := q.cluster.currentRevision(), 0
	if token := q.query.Get("continue"); token != "" {
		if _, err := fmt.Sscanf(token, tokenFormat, &revision, &next); err != nil || next < 0 {
			kubewire.WriteStatus(w, http.StatusBadRequest, "the continue token is not valid")
			return
		}
	}
	states, ok := q.cluster.statesAt(q.kind, revision)
	if !ok {
		kubewire.WriteStatus(w, http.StatusGone, "the continue token is too old")
		return
	}
	limit, _ := strconv.Atoi(q.query.Get("limit"))
	meta := metav1.ListMeta{ResourceVersion: version(revision)}
	var page []int
	for count := q.cluster.count(q.kind); next < count; next++ {
		if !q.selects(next, states[next]) {
			continue
		}
		if limit > 0 && len(page) == limit {
			meta.Continue = fmt.Sprintf(tokenFormat, revision, next)
			break
		}
		page = append(page, next)
	}
	q.writePage(w, meta, page, states)
}

func (q *request) writePage(w http.ResponseWriter, meta metav1.ListMeta, page []int, states map[int]podState) {
	pooled := buffers.Get().(*[]byte)
	defer buffers.Put(pooled)
	q.setContentType(w, "")
	buffer := q.appendListStart((*pooled)[:0], meta, page, states)
	for i, index := range page {
		if q.protobuf {
			buffer = kubewire.AppendFieldHeader(buffer, 2, len(q.kind.form(index, states[index]).protobuf.data))
		} else if i > 0 {
			buffer = append(buffer, ',')
		}
		buffer = q.cluster.render(buffer, q.kind, index, states[index], q.protobuf)
		if len(buffer) >= writeSize {
			if _, err := w.Write(buffer); err != nil {
				return
			}
			buffer = buffer[:0]
		}
	}
	if !q.protobuf {
		buffer = append(buffer, "]}\n"...)
	}
	_, _ = w.Write(buffer)
	*pooled = buffer
}

func (q *request) appendListStart(buffer []byte, meta metav1.ListMeta, page []int, states map[int]podState) []byte {
	if !q.protobuf {
		return fmt.Appendf(buffer, `{"kind":"%sList","apiVersion":%q,"metadata":{"resourceVersion":%q,"continue":%q},"items":[`,
			q.kind.Kind, q.kind.apiVersion, meta.ResourceVersion, meta.Continue)
	}
	header, _ := meta.Marshal() // Strings always marshal.
	size := kubewire.FieldSize(len(header))
	for _, index := range page {
		size += kubewire.FieldSize(len(q.kind.form(index, states[index]).protobuf.data))
	}
	buffer = kubewire.AppendEnvelope(buffer, q.kind.apiVersion, q.kind.Kind+"List", size)
	return append(kubewire.AppendFieldHeader(buffer, 1, len(header)), header...)
}
