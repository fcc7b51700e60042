package shard

import "fmt"

// State is a member's part in the fleet. Only a Participant is given clusters,
// so a state that a newer member announces is given none.
type State uint8

// The numbers travel in gossip and never change.
const (
	// Viewer watches the fleet, as a hub does.
	Viewer State = iota
	// Joining is an agent that waits for the rest of the fleet.
	Joining
	// Participant is an agent that takes clusters.
	Participant
	// Terminating is an agent that hands its clusters over before it leaves.
	Terminating
)

// String returns the state's name in lower case.
func (s State) String() string {
	if s <= Terminating {
		return [...]string{"viewer", "joining", "participant", "terminating"}[s]
	}
	return fmt.Sprintf("unknown(%d)", uint8(s))
}

// Member is one process of a fleet.
type Member struct {
	// Name is unique in the fleet.
	Name  string
	State State
	// Zone is the member's failure domain. Members with none share no zone.
	Zone string
	// Addr is the host:port of the member's gRPC service.
	Addr string
	// Capacity is the most weight that the member can hold; 0 is no limit.
	Capacity uint64
}
