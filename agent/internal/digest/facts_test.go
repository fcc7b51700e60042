package digest

import (
	"testing"

	"github.com/shoal-fleet/shoal/agent/internal/store"
)

const (
	ingress      = "networking.k8s.io/v1 Ingress"
	gateway      = "gateway.networking.k8s.io/v1 Gateway"
	link         = "link.argocd.argoproj.io/"
	noLinks      = `metadata: {annotations: {argocd.argoproj.io/ignore-default-links: "True", ` + link + `a: "https://kept.example.com"}}, `
	paths        = `http: {paths: [{path: /api*, backend: {service: {name: api}}}, {path: /, backend: {service: {name: api}}}]}`
	rootPath     = `http: {paths: [{path: /}]}`
	loadBalanced = `status: {loadBalancer: {ingress: [{ip: 10.0.0.1, hostname: lb.example.com}, {ip: 10.0.0.2}]}}`
	routeSpec    = `spec: {parentRefs: [{name: edge, namespace: infra}, {group: "", kind: Service, name: mesh}],
		rules: [{backendRefs: [{name: api}, {name: api}, {port: 80}, {group: example.com, kind: Bucket, name: files}]}]}`
	routeTargets = "gateway.networking.k8s.io/Gateway=infra/edge /Service=shop/mesh /Service=shop/api example.com/Bucket=shop/files"
)

var factCases = []struct {
	name, kind, body string
	topics           store.Topic
	want             string
}{
	{"Deployment revision", "apps/v1 ReplicaSet", `metadata: {annotations: {deployment.kubernetes.io/revision: "3", rollout.argoproj.io/revision: "4"}}`, store.InfoItem, "Revision=Rev:3"},
	{"Rollout revision", "apps/v1 ReplicaSet", `metadata: {annotations: {rollout.argoproj.io/revision: "4"}}`, store.InfoItem, "Revision=Rev:4"},
	{"revision field", "example.com/v1 Widget", `revision: 5`, store.InfoItem, "Revision=Rev:5"},
	{"revision zero", "example.com/v1 Widget", `revision: 0`, store.InfoItem, ""},
	{"unparsable revision", "example.com/v1 Widget", `metadata: {annotations: {deployment.kubernetes.io/revision: x}}, revision: 5`, store.InfoItem, ""},
	{"order of items", "apps/v1 ControllerRevision", `metadata: {labels: {cost: low, team: blue, other: x}}, revision: 2`, store.InfoItem, "Revision=Rev:2 team=blue cost=low"},
	{"links", "v1 ConfigMap", `metadata: {annotations: {` + link + `a: "http://a.example.com", ` + link + `b: "Docs|https://b.example.com",
		` + link + `c: "javascript:alert(1)", ` + link + `d: "Title|ftp://example.com", ` + link + `e: "Title|", other: "http://example.com"}}`,
		store.ExternalURL, "http://a.example.com Docs|https://b.example.com Title|"},
	{"Application", "argoproj.io/v1alpha1 Application", `metadata: {annotations: {argocd.argoproj.io/managed-by-url: "https://cd.example.com"}}`, store.InfoItem, "managed-by-url=https://cd.example.com"},

	{"Service", "v1 Service", `spec: {selector: {b: "2", a: "1"}}, ` + loadBalanced, store.TargetLabel + store.Ingress, "a=1 b=2"},
	{"load balancer", "v1 Service", `spec: {type: LoadBalancer}, ` + loadBalanced, store.Ingress, "=lb.example.com 10.0.0.2"},

	{"Ingress addresses", ingress, loadBalanced, store.Ingress, "=lb.example.com 10.0.0.2"},
	{"Ingress backends", ingress, `spec: {defaultBackend: {service: {name: fallback}}, rules: [{` + paths + `}, {host: a}]}`, store.TargetRef, "/Service=shop/api /Service=shop/fallback"},
	{"Ingress URLs", ingress, `spec: {rules: [{host: a.example.com, ` + paths + `}]}`, store.ExternalURL, "http://a.example.com/ http://a.example.com/api"},
	{"Ingress with no host", ingress, `spec: {rules: [{` + rootPath + `}]}, ` + loadBalanced, store.ExternalURL, "http://lb.example.com/"},
	{"Ingress with no address", ingress, `spec: {rules: [{` + rootPath + `}]}`, store.ExternalURL, ""},
	{"Ingress scheme by host", ingress, `spec: {tls: [{secretName: s, hosts: [a.example.com]}, {hosts: ["*.b.example.com"]}],
		rules: [{host: a.example.com, ` + rootPath + `}, {host: x.b.example.com, ` + rootPath + `}, {host: c.example.com, ` + rootPath + `}]}`,
		store.ExternalURL, "http://c.example.com/ https://a.example.com/ https://x.b.example.com/"},
	{"Ingress TLS for all hosts", ingress, `spec: {tls: [{secretName: s}], rules: [{host: a.example.com, ` + rootPath + `}]}`, store.ExternalURL, "https://a.example.com/"},
	{"Ingress with no default links", ingress, noLinks + `spec: {rules: [{host: a.example.com, ` + rootPath + `}]}`, store.ExternalURL, "https://kept.example.com"},

	{"VirtualService", "networking.istio.io/v1 VirtualService", `spec: {http: [{route: [{destination: {host: api}}, {destination: {host: db.data.svc.cluster.local}}]},
		{route: [{destination: {host: api.shop}}]}]}`, store.TargetRef, "/Service=data/db /Service=shop/api"},
	{"ServiceEntry", "networking.istio.io/v1 ServiceEntry", noLinks + `spec: {workloadSelector: {labels: {a: b}}}`, "", "https://kept.example.com a=b /Pod=/"},
	{"ServiceEntry with no selector", "networking.istio.io/v1 ServiceEntry", `spec: {hosts: [a]}`, "", ""},

	{"Gateway addresses", gateway, `status: {addresses: [{type: Hostname, value: gw.example.com}, {type: IPAddress, value: 10.0.0.1}, {value: 10.0.0.2}, {type: Named, value: x}, {value: ""}]}`,
		store.Ingress, "=gw.example.com 10.0.0.1 10.0.0.2"},
	{"Gateway URLs", gateway, `spec: {listeners: [{protocol: HTTPS, port: 443, hostname: a.example.com}, {protocol: TLS, port: 8443, hostname: "*"},
		{protocol: HTTP, port: 80}, {protocol: TCP, port: 443, hostname: b.example.com}, {port: 80, hostname: "not a host"}]}, status: {addresses: [{value: "fd00::1"}]}`,
		store.ExternalURL, "http://[fd00::1] http://b.example.com:443 https://[fd00::1]:8443 https://a.example.com"},
	{"Gateway with no default links", gateway, noLinks + `spec: {listeners: [{port: 80, hostname: a.example.com}]}`, store.ExternalURL, "https://kept.example.com"},
	{"HTTPRoute", gatewayGroup + "/v1 HTTPRoute", routeSpec, store.TargetRef + store.ExternalURL, routeTargets},
	{"GRPCRoute", gatewayGroup + "/v1 GRPCRoute", routeSpec, store.TargetRef, routeTargets},
	{"TCPRoute", gatewayGroup + "/v1alpha2 TCPRoute", routeSpec, store.TargetRef, routeTargets},
	{"TLSRoute", gatewayGroup + "/v1alpha2 TLSRoute", routeSpec, store.TargetRef, routeTargets},
	{"UDPRoute", gatewayGroup + "/v1alpha2 UDPRoute", routeSpec, store.TargetRef, routeTargets},

	{"Node", "v1 Node", `status: {capacity: {cpu: 2, memory: 1Ki, storage: 0, pods: 9}, allocatable: {cpu: 1}}`, store.Capacity + store.InfoItem, "cpu=2000 memory=1024000"},
	{"claim templates", "apps/v1 StatefulSet", `spec: {volumeClaimTemplates: [{metadata: {name: data}}, {metadata: {name: logs}}]}`, store.ClaimTemplate, "data logs"},
}

func TestFacts(t *testing.T) {
	d := newDigester(t)
	for _, c := range factCases {
		t.Run(c.name, func(t *testing.T) {
			if got := facts(reduce(t, d, c.kind, c.body), c.topics); got != c.want {
				t.Errorf("\n got %s\nwant %s", got, c.want)
			}
		})
	}
}
