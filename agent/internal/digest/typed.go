package digest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/shoal-fleet/shoal/agent/internal/store"
)

// typedReader decodes the few fields of a built-in kind that its health rule
// and its information need.
type typedReader struct {
	goType   reflect.Type
	mask     mask
	describe func(*object, runtime.Object)
	// spare holds emptied objects, which would otherwise be much of a list's garbage.
	spare sync.Pool
}

type protoObject interface {
	runtime.Object
	Unmarshal([]byte) error
}

func addReader[T protoObject](readers map[reflect.Type]*typedReader, describe func(*object, T), paths ...string) {
	goType := reflect.TypeFor[T]().Elem()
	readers[goType] = &typedReader{
		goType:   goType,
		mask:     newMask(goType, append(paths, "metadata.name", "metadata.generation")...),
		describe: func(o *object, typed runtime.Object) { describe(o, typed.(T)) },
	}
}

var typedReaders = sync.OnceValue(func() map[reflect.Type]*typedReader {
	readers := map[reflect.Type]*typedReader{}
	addReader(readers, describePod, podFields()...)
	addReader(readers, describeNode,
		"spec.unschedulable", "status.capacity", "status.nodeInfo", "status.conditions", "metadata.creationTimestamp")
	addReader(readers, describeService, "spec.type", "spec.selector", "spec.clusterIP", "spec.ports", "status")
	addReader(readers, describeIngress, "spec", "status")
	addReader(readers, func(o *object, d *appsv1.Deployment) {
		o.addReplicas(d.Spec.Replicas, d.Status.Replicas, d.Status.ReadyReplicas, d.Status.UpdatedReplicas, d.Status.AvailableReplicas)
	}, "spec.replicas", "spec.paused", "status")
	addReader(readers, func(o *object, r *appsv1.ReplicaSet) {
		o.addReplicas(r.Spec.Replicas, r.Status.Replicas, r.Status.ReadyReplicas, r.Status.Replicas, r.Status.AvailableReplicas)
	}, "spec.replicas", "status")
	addReader(readers, func(o *object, s *appsv1.StatefulSet) {
		o.addReplicas(s.Spec.Replicas, s.Status.Replicas, s.Status.ReadyReplicas, s.Status.UpdatedReplicas, s.Status.AvailableReplicas)
		for _, template := range s.Spec.VolumeClaimTemplates {
			o.facts.AddFact(store.ClaimTemplate, template.Name, "")
		}
	}, "spec.replicas", "spec.updateStrategy", "spec.volumeClaimTemplates.metadata.name", "status")
	addReader(readers, func(o *object, d *appsv1.DaemonSet) {
		s := d.Status
		o.addReplicas(&s.DesiredNumberScheduled, s.CurrentNumberScheduled, s.NumberReady, s.UpdatedNumberScheduled, s.NumberAvailable)
	}, "spec.updateStrategy", "status")
	addReader(readers, func(o *object, c *corev1.PersistentVolumeClaim) {
		o.facts.AddFact(store.Summary, "phase", string(c.Status.Phase))
	}, "status.phase")
	addReader(readers, func(o *object, n *corev1.Namespace) {
		o.facts.AddFact(store.Summary, "phase", string(n.Status.Phase))
	}, "status.phase")
	addReader(readers, func(o *object, r *appsv1.ControllerRevision) { o.addOwnRevision(r.Revision) }, "revision")
	addReader(readers, func(*object, *batchv1.Job) {}, "spec.suspend", "status")
	addReader(readers, func(*object, *batchv1.CronJob) {}, "spec.suspend", "spec.jobTemplate.spec.ttlSecondsAfterFinished", "status")
	addReader(readers, func(*object, *policyv1.PodDisruptionBudget) {},
		"status.observedGeneration", "status.currentHealthy", "status.desiredHealthy", "status.expectedPods", "status.conditions")
	addReader(readers, func(*object, *autoscalingv1.HorizontalPodAutoscaler) {}, "metadata.annotations")
	addReader(readers, func(*object, *autoscalingv2.HorizontalPodAutoscaler) {}, "status.conditions")
	return readers
})

// recycle takes back what decode returned.
func (t *typedReader) recycle(typed runtime.Object) {
	if pod, isPod := typed.(*corev1.Pod); isPod {
		emptyPod(pod)
	} else {
		reflect.ValueOf(typed).Elem().SetZero()
	}
	t.spare.Put(typed)
}

func (t *typedReader) decode(o *object) (runtime.Object, error) {
	typed, found := t.spare.Get().(protoObject)
	if !found {
		typed = reflect.New(t.goType).Interface().(protoObject)
	}
	if o.encoding == store.JSON {
		return typed, json.Unmarshal(o.raw, typed)
	}
	var whole bool
	o.buffer, whole = t.mask.apply(o.buffer[:0], o.raw)
	if !whole {
		return nil, fmt.Errorf("%w: not valid protobuf", ErrDamaged)
	}
	if err := typed.Unmarshal(o.buffer); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return typed, nil
}

func (o *object) addReplicas(desired *int32, current, ready, updated, available int32) {
	add := func(column string, count int32) { o.facts.AddFact(store.Summary, column, strconv.Itoa(int(count))) }
	if desired != nil {
		add("desired", *desired)
	}
	add("current", current)
	add("ready", ready)
	add("updated", updated)
	add("available", available)
}

func describeNode(o *object, node *corev1.Node) {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceStorage} {
		if quantity := node.Status.Capacity[name]; quantity.Sign() > 0 {
			o.facts.AddFact(store.Capacity, string(name), strconv.FormatInt(quantity.MilliValue(), 10))
		}
	}
	info, _ := json.Marshal(node.Status.NodeInfo) // a struct of strings and numbers
	for _, field := range appendPairs(nil, gjson.ParseBytes(info)) {
		if field.key != "swap" {
			o.facts.AddFact(store.SystemInfo, field.key, field.value)
		}
	}
	status := "NotReady"
	if slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}) {
		status = "Ready"
	}
	if node.Spec.Unschedulable {
		status += ",SchedulingDisabled"
	}
	o.facts.AddFact(store.Summary, "status", status)
	o.facts.AddFact(store.Summary, "version", node.Status.NodeInfo.KubeletVersion)
}

func describeService(o *object, service *corev1.Service) {
	o.facts.AddFact(store.Networked, "", "")
	for _, key := range slices.Sorted(maps.Keys(service.Spec.Selector)) {
		o.facts.AddFact(store.TargetLabel, key, service.Spec.Selector[key])
	}
	if service.Spec.Type == corev1.ServiceTypeLoadBalancer {
		for _, ingress := range service.Status.LoadBalancer.Ingress {
			o.addAddress(ingress.IP, ingress.Hostname)
		}
	}
	ports := make([]string, len(service.Spec.Ports))
	for i, port := range service.Spec.Ports {
		ports[i] = strconv.Itoa(int(port.Port)) + "/" + string(port.Protocol)
	}
	o.facts.AddFact(store.Summary, "type", string(service.Spec.Type))
	o.facts.AddFact(store.Summary, "clusterIP", service.Spec.ClusterIP)
	o.facts.AddFact(store.Summary, "ports", strings.Join(ports, ","))
}

func describeIngress(o *object, ingress *networkingv1.Ingress) {
	o.facts.AddFact(store.Networked, "", "")
	var balancer string
	for _, address := range ingress.Status.LoadBalancer.Ingress {
		balancer = cmp.Or(balancer, o.addAddress(address.IP, address.Hostname))
	}
	var services, urls []string
	if backend := ingress.Spec.DefaultBackend; backend != nil && backend.Service != nil {
		services = append(services, backend.Service.Name)
	}
	for _, rule := range ingress.Spec.Rules {
		if rule.HTTP == nil {
			continue
		}
		host := cmp.Or(rule.Host, balancer)
		for _, path := range rule.HTTP.Paths {
			if path.Backend.Service != nil {
				services = append(services, path.Backend.Service.Name)
			}
			if host != "" {
				urls = append(urls, ingressScheme(ingress, rule.Host)+"://"+host+strings.TrimSuffix(path.Path, "*"))
			}
		}
	}
	for _, name := range sortedSet(services) {
		o.addTarget("", "Service", o.namespace, name)
	}
	o.addGeneratedURLs(urls)
}

// ingressScheme is https where a TLS entry covers the host. One without hosts covers all.
func ingressScheme(ingress *networkingv1.Ingress, host string) string {
	_, domain, _ := strings.Cut(host, ".")
	for _, tls := range ingress.Spec.TLS {
		if len(tls.Hosts) == 0 || host == "" || slices.Contains(tls.Hosts, host) || slices.Contains(tls.Hosts, "*."+domain) {
			return "https"
		}
	}
	return "http"
}

func sortedSet(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}
