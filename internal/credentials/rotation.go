package credentials

import (
	"encoding/json"
	"slices"
)

// RotateAnnotation asks for a new gossip key each time it gets a new value on
// the credentials Secret.
const RotateAnnotation = "shoal-fleet.github.io/rotate-gossip-key"

// A member one stage behind another can still talk to it.
const (
	stageAdded    = "added"    // the new key decrypts
	stagePromoted = "promoted" // the new key encrypts, and the old ones still decrypt
	stageDone     = "done"     // the old keys are gone
)

// rotation is the content of rotationFile.
type rotation struct {
	Request string `json:"request"`
	Stage   string `json:"stage"`
}

// rotate takes the gossip keys one stage further if that is called for. settled
// says that all members have had time to read the present stage.
func rotate(f files, request string, settled bool) {
	keys, err := f.keys(gossipKeysFile)
	if err != nil {
		return // parse reports it
	}
	var state rotation
	_ = json.Unmarshal(f.text(rotationFile), &state) // none or a damaged one means that no rotation is under way
	underWay := state.Stage == stageAdded || state.Stage == stagePromoted
	switch {
	case !underWay && request != "" && request != state.Request:
		keys, state = append(keys, newKey()), rotation{request, stageAdded}
	case state.Stage == stageAdded && settled:
		last := len(keys) - 1
		keys, state.Stage = slices.Concat(keys[last:], keys[:last]), stagePromoted
	case state.Stage == stagePromoted && settled:
		keys, state.Stage = keys[:1], stageDone
	default:
		return
	}
	f[gossipKeysFile] = encodeKeys(keys...)
	f[rotationFile], _ = json.Marshal(state) // strings always encode
}
