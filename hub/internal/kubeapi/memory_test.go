package kubeapi

import (
	"crypto/sha256"
	"maps"
	"strconv"
	"testing"

	"github.com/shoal-fleet/shoal/protocol"
)

func pageOf(name, next string) *protocol.SearchResponse {
	return &protocol.SearchResponse{Items: []*protocol.Resource{{Name: name, ResourceVersion: "1"}}, NextPageToken: next}
}

func TestOnlyAWholeListOfTheSameCallerIsRemembered(t *testing.T) {
	var memory listMemory
	owner, other := sha256.Sum256([]byte("viewer")), sha256.Sum256([]byte("admin"))
	memory.add("whole", owner, "", pageOf("a", "second"))
	if memory.shown("whole", owner) != nil {
		t.Error("half of a list is remembered")
	}
	memory.add("whole", owner, "second", pageOf("b", ""))
	if got := memory.shown("whole", owner); !maps.Equal(got, shownRows{{name: "a"}: "1", {name: "b"}: "1"}) {
		t.Errorf("the whole list is %v", got)
	}
	if memory.shown("whole", other) != nil {
		t.Error("another caller gets the list")
	}
	memory.add("gap", owner, "", pageOf("a", "second"))
	memory.add("gap", owner, "third", pageOf("c", ""))
	if memory.shown("gap", owner) != nil {
		t.Error("a list is remembered although another hub served one of its pages")
	}
}

func TestTheOldestListIsForgotten(t *testing.T) {
	var memory listMemory
	var owner [sha256.Size]byte
	for i := range maxRememberedLists + 1 {
		memory.add(strconv.Itoa(i), owner, "", pageOf("a", ""))
	}
	if memory.shown("0", owner) != nil || memory.shown(strconv.Itoa(maxRememberedLists), owner) == nil || memory.rows != len(memory.lists) {
		t.Errorf("%d lists with %d rows are left", len(memory.lists), memory.rows)
	}
}
