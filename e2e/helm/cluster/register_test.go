//go:build cluster

package cluster

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

const clusterCount = 4

// The content of a managed cluster, and a name for its API server.
const managedCluster = `---
apiVersion: v1
kind: ConfigMap
metadata: {name: marker, namespace: NAMESPACE}
---
apiVersion: v1
kind: Service
metadata: {name: api, namespace: NAMESPACE}
spec: {type: ExternalName, externalName: kubernetes.default.svc.cluster.local}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: reader, namespace: NAMESPACE}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader, namespace: NAMESPACE}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader, namespace: NAMESPACE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: reader, namespace: NAMESPACE}]
`

const clusterSecret = `---
apiVersion: v1
kind: Secret
metadata:
  name: %[1]s
  namespace: %[2]s
  labels: {argocd.argoproj.io/secret-type: cluster, env: test}
stringData:
  name: %[1]s
  server: https://api.%[3]s.svc
  namespaces: %[3]s
  config: '{"bearerToken": %[4]q, "tlsClientConfig": {"serverName": "kubernetes.default.svc", "caData": %[5]q}}'
`

// Few kinds keep the test light on the API server.
const settings = `---
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
  namespace: %s
  labels: {app.kubernetes.io/part-of: argocd}
data:
  resource.inclusions: '[{apiGroups: ["", apps], kinds: [ConfigMap, Pod, Service, Deployment], clusters: ["*"]}]'
`

// register adds clusters as Argo CD does. Each is a namespace of the one real
// cluster, with its own URL and token, and holds one ConfigMap named marker.
func (s *site) register(t *testing.T) {
	var namespaces []string
	var content string
	for i := range clusterCount {
		namespaces = append(namespaces, fmt.Sprintf("%s-%d", s.namespace, i))
		content += strings.ReplaceAll(managedCluster, "NAMESPACE", namespaces[i])
	}
	s.addNamespaces(t, namespaces...)
	s.create(t, content)
	ca := strings.TrimSpace(s.kubectl(t, "get", "configmap", "kube-root-ca.crt", "--output", `jsonpath={.data.ca\.crt}`))
	secrets := fmt.Sprintf(settings, s.namespace)
	for i, namespace := range namespaces {
		token := strings.TrimSpace(s.kubectl(t, "create", "token", "reader", "--namespace", namespace))
		secrets += fmt.Sprintf(clusterSecret, fmt.Sprint("cluster-", i), s.namespace, namespace, token, base64.StdEncoding.EncodeToString([]byte(ca)))
	}
	s.create(t, secrets)
}
