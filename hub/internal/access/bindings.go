package access

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

const bySubject = "subject"

// bindings knows which clusters the Roles of a caller name. It grants nothing. It
// begins to follow RBAC when it is first asked, which many hubs never do.
type bindings struct {
	client    rest.Interface
	namespace string
	log       logrus.FieldLogger
	// life is nil in a gate that follows nothing.
	life  context.Context
	start sync.Once

	roles, clusterRoles, roleBindings, clusterRoleBindings *followed
}

// followed is one kind of RBAC.
type followed struct {
	cache.SharedIndexInformer
	// failed means that a list or a watch has. Once there has been a list, its Roles serve until the next.
	failed atomic.Bool
}

func (b *bindings) follow(resource, namespace string, example runtime.Object) *followed {
	source := cache.NewListWatchFromClient(b.client, resource, namespace, fields.Everything())
	f := &followed{SharedIndexInformer: cache.NewSharedIndexInformer(source, example, 0, cache.Indexers{bySubject: subjectsOf})}
	// Both fail only once the informer runs.
	_ = f.SetTransform(keepRights)
	_ = f.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
		if !f.failed.Swap(true) && !f.HasSynced() {
			b.log.WithError(err).Warnf("Reviewing each cluster for callers who are limited to some, which is slow in a large fleet, "+
				"since %s cannot be followed; let the hub list and watch them", resource)
		}
	})
	go f.RunWithContext(b.life)
	return f
}

func (f *followed) failing() bool { return f.failed.Load() && !f.HasSynced() }

// current reports whether all of RBAC is known. The first call waits for its lists.
func (b *bindings) current(ctx context.Context) bool {
	if b.life == nil {
		return false
	}
	b.start.Do(func() {
		b.roles, b.clusterRoles = b.follow("roles", b.namespace, &rbacv1.Role{}), b.follow("clusterroles", "", &rbacv1.ClusterRole{})
		b.roleBindings = b.follow("rolebindings", b.namespace, &rbacv1.RoleBinding{})
		b.clusterRoleBindings = b.follow("clusterrolebindings", "", &rbacv1.ClusterRoleBinding{})
	})
	kinds := []*followed{b.roles, b.clusterRoles, b.roleBindings, b.clusterRoleBindings}
	synced := func() bool { return !slices.ContainsFunc(kinds, func(f *followed) bool { return !f.HasSynced() }) }
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, askTimeout, true, func(context.Context) (bool, error) {
		return synced() || slices.ContainsFunc(kinds, (*followed).failing), nil
	})
	return synced()
}

// keepRights drops all but the rules on Shoal's resources, and the subjects and role of a binding.
func keepRights(object any) (any, error) {
	others := func(rule rbacv1.PolicyRule) bool { return !among(rule.APIGroups, apiGroup) }
	switch role := object.(type) {
	case *rbacv1.Role:
		role.Rules = slices.Clone(slices.DeleteFunc(role.Rules, others))
	case *rbacv1.ClusterRole:
		role.Rules = slices.Clone(slices.DeleteFunc(role.Rules, others))
	}
	if meta, is := object.(metav1.Object); is {
		meta.SetManagedFields(nil)
		meta.SetAnnotations(nil)
		meta.SetLabels(nil)
	}
	return object, nil
}

func among(patterns []string, word string) bool {
	return slices.Contains(patterns, word) || slices.Contains(patterns, "*")
}

// binding is a RoleBinding or a ClusterRoleBinding.
type binding struct {
	name, namespace string
	subjects        []rbacv1.Subject
	role            rbacv1.RoleRef
}

func bindingOf(object any) binding {
	switch b := object.(type) {
	case *rbacv1.RoleBinding:
		return binding{"RoleBinding " + b.Namespace + "/" + b.Name, b.Namespace, b.Subjects, b.RoleRef}
	case *rbacv1.ClusterRoleBinding:
		return binding{"ClusterRoleBinding " + b.Name, "", b.Subjects, b.RoleRef}
	}
	return binding{}
}

func subjectsOf(object any) (keys []string, _ error) {
	b := bindingOf(object)
	for _, subject := range b.subjects {
		if subject.Kind == rbacv1.ServiceAccountKind {
			keys = append(keys, "User system:serviceaccount:"+cmp.Or(subject.Namespace, b.namespace)+":"+subject.Name)
		} else {
			keys = append(keys, subject.Kind+" "+subject.Name)
		}
	}
	return keys, nil
}

// clustersOf gives the binding for each cluster on which a Role of someone's has a right, and for "" if one has it on all.
func (b *bindings) clustersOf(ctx context.Context, who *identity, right Right) (named map[string]string, known bool) {
	if !b.current(ctx) {
		return nil, false
	}
	subjects := []string{"User " + who.name}
	for _, group := range who.groups {
		subjects = append(subjects, "Group "+group)
	}
	named = map[string]string{}
	for _, subject := range subjects {
		namespaced, _ := b.roleBindings.GetIndexer().ByIndex(bySubject, subject) // the index exists
		global, _ := b.clusterRoleBindings.GetIndexer().ByIndex(bySubject, subject)
		for _, object := range slices.Concat(namespaced, global) {
			bound := bindingOf(object)
			for _, rule := range b.rulesOf(bound.role) {
				for _, id := range right.clustersIn(rule) {
					named[id] = max(named[id], bound.name)
				}
			}
		}
	}
	return named, true
}

func (b *bindings) rulesOf(ref rbacv1.RoleRef) []rbacv1.PolicyRule {
	kind, key := b.clusterRoles, ref.Name
	if ref.Kind == "Role" {
		kind, key = b.roles, b.namespace+"/"+ref.Name
	}
	switch object, _, _ := kind.GetStore().GetByKey(key); role := object.(type) {
	case *rbacv1.Role:
		return role.Rules
	case *rbacv1.ClusterRole:
		return role.Rules
	}
	return nil
}

// clustersIn returns those on which a rule of Shoal's group gives the right, with "" for all.
func (r Right) clustersIn(rule rbacv1.PolicyRule) []string {
	resource := among(rule.Resources, "clusters")
	if subresource := rights[r].subresource; subresource != "" {
		resource = among(rule.Resources, "clusters/"+subresource) || slices.Contains(rule.Resources, "*/"+subresource)
	}
	switch {
	case !resource || !among(rule.Verbs, rights[r].verb):
		return nil
	case len(rule.ResourceNames) == 0:
		return []string{""}
	}
	return rule.ResourceNames
}
