package cli

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
)

// startKubelet serves the one kubelet call that a port-forward needs, to ports on loopback.
func startKubelet(t *testing.T) (port int) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
			return
		}
		session := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
			if stream.Headers().Get(corev1.StreamType) == corev1.StreamTypeData {
				go forward(stream, replied)
			}
			return nil
		})
		if session != nil {
			<-session.CloseChan()
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}

func forward(stream httpstream.Stream, replied <-chan struct{}) {
	<-replied
	defer func() { _ = stream.Close() }()
	conn, err := net.Dial("tcp", "127.0.0.1:"+stream.Headers().Get(corev1.PortHeader))
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(conn, stream)
		_ = conn.Close()
	}()
	_, _ = io.Copy(stream, conn)
}

const installation = `
apiVersion: v1
kind: Node
metadata: {name: here}
status:
  addresses: [{type: InternalIP, address: 127.0.0.1}]
  daemonEndpoints: {kubeletEndpoint: {Port: %d}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: shoal-viewer, namespace: secure, labels: {app.kubernetes.io/name: shoal, app.kubernetes.io/component: viewer}}
---
apiVersion: v1
kind: Pod
metadata: {name: hub-0, namespace: secure, labels: {app.kubernetes.io/name: shoal, app.kubernetes.io/component: hub}}
spec:
  nodeName: here
  serviceAccountName: shoal-viewer
  containers: [{name: hub, image: shoal, ports: [{name: http, containerPort: %d}]}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: viewer, namespace: secure}
rules: [{apiGroups: [shoal-fleet.github.io], resources: [clusters], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: viewer, namespace: secure}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: viewer}
subjects: [{kind: ServiceAccount, name: shoal-viewer, namespace: secure}]
`

func TestLoggingInToASecureHub(t *testing.T) {
	w, dir, port := shared(t), filepath.Join(t.TempDir(), "credentials"), harness.FreePort(t)
	expect(t, harness.Shoal(t, "credentials", "init", dir), 0)
	expect(t, harness.Shoal(t, "credentials", "init", dir), 2, dir)
	expect(t, harness.Shoal(t, "credentials", "renew", dir), 0)
	tokenFile := " --token-file=" + writeFile(t, "token", savedAs(w.staging.ServiceAccountToken(t, "secure", "shoal-viewer") + "\n")["UTF-16"])
	w.staging.Apply(t, fmt.Sprintf(installation, startKubelet(t), port))
	w.staging.Register(t, harness.Registration{ID: "guarded", Namespace: "secure", Endpoint: w.prod.Endpoint})
	harness.NewFleet(t, harness.FleetOptions{Management: w.staging, Name: "shoal", Namespace: "secure", Secure: true, Flags: []string{"--credentials-dir=" + dir}}).
		Start(t, harness.MemberOptions{Name: "hub", Hub: true, HTTPPort: port})

	admin := w.staging.CA.Client("admin", "system:masters")
	certificate := harness.Endpoint{URL: w.staging.URL, CAData: w.staging.CAData, CertData: admin.CertPEM, KeyData: admin.KeyPEM}
	withToken, withCertificate := "--kubeconfig="+w.staging.Kubeconfig(t), "--kubeconfig="+certificate.Kubeconfig(t)
	server, ca := fmt.Sprint("--server=https://localhost:", port), " --ca-file="+filepath.Join(dir, "ca.crt")
	for _, c := range []struct {
		flags string
		code  int
		text  string
	}{
		{withToken + " --hub-namespace=secure", 0, "guarded"},
		{withToken, 2, "no hub was found"},
		{withCertificate + " --hub-namespace=secure", 2, "--as-service-account shoal-viewer"},
		{withCertificate + " --hub-namespace=secure --as-service-account=shoal-viewer", 0, "guarded"},
		{server + ca + tokenFile, 0, "guarded"},
		{server + tokenFile, 2, "--ca-file"},
		// The kubeconfig's token goes only to a hub that its own cluster vouches for.
		{server + ca + " " + withToken, 2, "--token"},
	} {
		harness.Eventually(t, "shoal clusters "+c.flags, func() error {
			return outcome(harness.Shoal(t, strings.Fields("clusters "+c.flags)...), c.code, c.text)
		})
	}
}
