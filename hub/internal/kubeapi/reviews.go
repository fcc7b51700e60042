package kubeapi

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	whoAmIPath       = "apis/authentication.k8s.io/v1/selfsubjectreviews"
	accessReviewPath = "apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
	rulesReviewPath  = "apis/authorization.k8s.io/v1/selfsubjectrulesreviews"

	maxReviewBytes = 16 << 10
)

// reviewDecoder reads JSON, and the protobuf that typed clients send.
var reviewDecoder = sync.OnceValue(func() runtime.Decoder {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(authorizationv1.SchemeGroupVersion, &authorizationv1.SelfSubjectAccessReview{},
		&authorizationv1.SelfSubjectRulesReview{})
	return serializer.NewCodecFactory(scheme).UniversalDeserializer()
})

// describingPaths are the URLs that anyone who may see a cluster can get.
var describingPaths = []string{"/api", "/api/*", "/apis", "/apis/*", "/openapi/v3", "/openapi/v3/*", "/version"}

func (c *call) posts(path []string, to string) bool {
	return c.r.Method == http.MethodPost && strings.Join(path, "/") == to
}

func (c *call) readReview(into runtime.Object) error {
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, maxReviewBytes))
	if err = cmp.Or(err, runtime.DecodeInto(reviewDecoder(), body, into)); err != nil {
		return refuse(http.StatusBadRequest, "the body is not such a review in at most %d bytes of JSON or protobuf: %.200s",
			maxReviewBytes, err)
	}
	return nil
}

func (c *call) writeReview(review any) error {
	c.w.WriteHeader(http.StatusCreated)
	return c.writeJSON(review)
}

func (c *call) serveWhoAmI(ctx context.Context) error {
	who, err := c.client.WhoAmI(ctx, &protocol.WhoAmIRequest{})
	if err != nil {
		return err
	}
	return c.writeReview(authenticationv1.SelfSubjectReview{
		TypeMeta: metav1.TypeMeta{APIVersion: authenticationv1.SchemeGroupVersion.String(), Kind: "SelfSubjectReview"},
		Status:   authenticationv1.SelfSubjectReviewStatus{UserInfo: authenticationv1.UserInfo{Username: who.User, Groups: who.Groups}},
	})
}

func (c *call) serveAccessReview(ctx context.Context) error {
	review := &authorizationv1.SelfSubjectAccessReview{}
	err := c.readReview(review)
	review.Status = authorizationv1.SubjectAccessReviewStatus{}
	switch spec := review.Spec; {
	case err != nil:
	case spec.ResourceAttributes != nil:
		review.Status, err = c.judge(ctx, spec.ResourceAttributes)
	case spec.NonResourceAttributes != nil:
		review.Status.Allowed = spec.NonResourceAttributes.Verb == "get" && slices.ContainsFunc(describingPaths, func(path string) bool {
			prefix, below := strings.CutSuffix(path, "*")
			return path == spec.NonResourceAttributes.Path || (below && strings.HasPrefix(spec.NonResourceAttributes.Path, prefix))
		})
	default:
		err = refuse(http.StatusBadRequest, "the review asks nothing; give resourceAttributes or nonResourceAttributes")
	}
	if err != nil {
		return err
	}
	review.SetGroupVersionKind(authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"))
	return c.writeReview(review)
}

func (c *call) judge(
	ctx context.Context, a *authorizationv1.ResourceAttributes,
) (verdict authorizationv1.SubjectAccessReviewStatus, _ error) {
	i := slices.IndexFunc(c.served.Items,
		func(kind *protocol.APIResource) bool { return kind.Group == a.Group && kind.Resource == a.Resource })
	isLog := a.Group == "" && a.Resource == "pods" && a.Subresource == "log"
	switch {
	case !slices.Contains(verbs(), a.Verb) || (a.Subresource != "" && !isLog):
		verdict.Reason = "Shoal only reads objects and logs"
		return verdict, nil
	case i < 0:
		verdict.Reason = "Shoal does not watch this kind here"
		return verdict, nil
	}
	kind, namespace := c.served.Items[i], a.Namespace
	if !kind.Namespaced {
		namespace = ""
		if isNamespaces(kind) {
			namespace = a.Name
		}
	}
	rights, err := c.rightsOn(ctx, kind, namespace)
	needed := rightFor(kind, isLog)
	verdict.Allowed = slices.Contains(rights, needed.String())
	if !verdict.Allowed {
		verdict.Reason = fmt.Sprintf("you lack the right %s there, or it is not watched; see `shoal whoami`", needed)
	} else if !slices.Contains(rights, access.ReadManifests.String()) {
		verdict.Reason = "only as a table, since you lack the right read-manifests there"
	}
	return verdict, err
}

func isNamespaces(kind *protocol.APIResource) bool {
	return kind.Group == "" && kind.Kind == "Namespace"
}

func rightFor(kind *protocol.APIResource, isLog bool) access.Right {
	switch {
	case isLog:
		return access.ReadLogs
	case isEvents(kind):
		return access.ReadManifests
	}
	return access.View
}

// rightsOn takes a Namespace to be in itself, as grants do.
func (c *call) rightsOn(ctx context.Context, kind *protocol.APIResource, namespace string) ([]string, error) {
	request := &protocol.AccessReviewRequest{Cluster: c.served.Cluster, ClusterScoped: !kind.Namespaced && !isNamespaces(kind)}
	if !request.ClusterScoped {
		request.Namespace = strings.ToValidUTF8(namespace, "?")
	}
	if watched := c.served.Namespaces; kind.Namespaced && namespace != "" && len(watched) > 0 && !slices.Contains(watched, namespace) {
		return nil, nil
	}
	review, err := c.client.ReviewAccess(ctx, request)
	return review.GetRights(), err
}

func (c *call) serveRulesReview(ctx context.Context) error {
	review := &authorizationv1.SelfSubjectRulesReview{}
	if err := c.readReview(review); err != nil {
		return err
	}
	inNamespace, err := c.rightsOn(ctx, &protocol.APIResource{Namespaced: true}, review.Spec.Namespace)
	if err != nil {
		return err
	}
	inNone, err := c.rightsOn(ctx, &protocol.APIResource{}, "")
	if err != nil {
		return err
	}
	rules := []authorizationv1.ResourceRule{}
	for _, kind := range c.served.Items {
		rights := inNone
		if kind.Namespaced || isNamespaces(kind) {
			rights = inNamespace
		}
		if slices.Contains(rights, rightFor(kind, false).String()) {
			rules = append(rules,
				authorizationv1.ResourceRule{Verbs: verbs(), APIGroups: []string{kind.Group}, Resources: []string{kind.Resource}})
		}
	}
	if slices.Contains(inNamespace, access.ReadLogs.String()) {
		rules = append(rules,
			authorizationv1.ResourceRule{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"pods/log"}})
	}
	review.Status = authorizationv1.SubjectRulesReviewStatus{
		ResourceRules:    rules,
		NonResourceRules: []authorizationv1.NonResourceRule{{Verbs: []string{"get"}, NonResourceURLs: describingPaths}},
	}
	review.SetGroupVersionKind(authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectRulesReview"))
	return c.writeReview(review)
}
