package api

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shoal-fleet/shoal/internal/registry"
)

const (
	maxPageSize    = 5000
	searchPageSize = 500
	maxTokenBytes  = 8 << 10
)

// position is a page token: the last item of a page, which means the same on
// every hub and for every holder.
type position struct {
	// Query is a hash of the filters, to catch a token used with others.
	Query     uint32 `json:"q"`
	Cluster   string `json:"c,omitempty"`
	Group     string `json:"g,omitempty"`
	Kind      string `json:"k,omitempty"`
	Namespace string `json:"s,omitempty"`
	Name      string `json:"n,omitempty"`
	// Offset is for counts, which have no lasting order.
	Offset uint32 `json:"o,omitempty"`
	// These are for history. Now is what durations count back from, so that the span stands still between pages.
	Time    int64  `json:"t,omitempty"`
	Now     int64  `json:"w,omitempty"`
	Version uint64 `json:"v,omitempty"`
}

func (p position) token() string {
	encoded, _ := json.Marshal(p) // strings and numbers
	return base64.RawURLEncoding.EncodeToString(encoded)
}

// readPage returns where a page starts and how long it may be.
func readPage(token string, size int32, defaultSize int, filters ...string) (position, int, error) {
	hash := xxhash.New()
	for _, text := range filters {
		_, _ = hash.WriteString(text + "\x00")
	}
	start := position{Query: uint32(hash.Sum64())}
	if size < 0 || size > maxPageSize {
		return start, 0, status.Errorf(codes.InvalidArgument,
			"pageSize is %d; it must be from 1 to %d, or 0 for the default", size, maxPageSize)
	} else if size > 0 {
		defaultSize = int(size)
	}
	if token == "" {
		return start, defaultSize, nil
	}
	var given position
	encoded, err := base64.RawURLEncoding.DecodeString(token[:min(len(token), maxTokenBytes)])
	if err != nil || json.Unmarshal(encoded, &given) != nil || given.Query != start.Query {
		return start, 0, status.Error(codes.InvalidArgument,
			"pageToken is not the nextPageToken of a request with these filters; start again without it")
	}
	return given, defaultSize, nil
}

// withNewest returns the clusters that have the newest so many items, and the time of the last of those, or 0 if there are fewer.
func withNewest[A interface{ GetTimes() []int64 }](
	clusters []*registry.Cluster, answers map[string]A, count int,
) (_ []*registry.Cluster, oldest int64) {
	type dated struct {
		at      int64
		cluster *registry.Cluster
	}
	var newest []dated
	cut := func() {
		slices.SortStableFunc(newest, func(a, b dated) int { return cmp.Compare(b.at, a.at) })
		if len(newest) >= count {
			newest, oldest = newest[:count], newest[count-1].at
		}
	}
	for _, cluster := range clusters {
		for _, at := range answers[cluster.ID].GetTimes() {
			if at > oldest {
				newest = append(newest, dated{at, cluster})
			}
		}
		if len(newest) > 2*count {
			cut()
		}
	}
	cut()
	has := map[*registry.Cluster]bool{}
	for _, item := range newest {
		has[item.cluster] = true
	}
	return slices.DeleteFunc(slices.Clone(clusters), func(cluster *registry.Cluster) bool { return !has[cluster] }), oldest
}
