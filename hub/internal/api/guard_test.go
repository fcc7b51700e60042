package api

import (
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shoal-fleet/shoal/protocol"
)

func TestEveryMethodHasARuleThatNeedsALogin(t *testing.T) {
	service := protocol.File_protocol_shoal_proto.Services().ByName("Shoal")
	for i := range service.Methods().Len() {
		method := "/" + string(service.FullName()) + "/" + string(service.Methods().Get(i).Name())
		if r, found := rules[method]; !found || r.anonymous {
			t.Errorf("%s: has a rule: %t, anonymous: %t", method, found, r.anonymous)
		}
	}
}

func TestCallsAreDeniedByDefault(t *testing.T) {
	if _, err := new(Guard).admit(t.Context(), "/shoal.v1.Shoal/AddedLater"); status.Code(err) != codes.PermissionDenied {
		t.Errorf("a method with no rule gave %v", err)
	}
	if _, err := new(Service).GetCluster(t.Context(), &protocol.GetClusterRequest{Cluster: "prod"}); status.Code(err) != codes.PermissionDenied {
		t.Errorf("a call that passed no guard gave %v", err)
	}
}
