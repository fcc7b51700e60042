package auth

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"slices"
	"strings"
	"time"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientauth "k8s.io/client-go/pkg/apis/clientauthentication/v1"

	"github.com/shoal-fleet/shoal/internal/textfile"
)

// The versions of the plugin protocol, which have the same fields.
const (
	ExecV1      = "client.authentication.k8s.io/v1"
	ExecV1beta1 = "client.authentication.k8s.io/v1beta1"
)

const maxOutput = 1 << 20

// Plugin is a client-go credential plugin, run with no terminal.
type Plugin struct {
	Command string
	Args    []string
	// Env is the whole environment, as KEY=value.
	Env         []string
	APIVersion  string
	InstallHint string
	// Cluster is told to the plugin, if set.
	Cluster *clientauth.Cluster
}

// Mint runs the plugin. Its output could hold a credential, so no error quotes it.
func (p Plugin) Mint(ctx context.Context) (*Credential, error) {
	output, err := p.run(ctx)
	if err != nil {
		return nil, fmt.Errorf("exec plugin %q %w", p.Command, err)
	}
	credential, err := parseOutput(output)
	if err != nil {
		return nil, fmt.Errorf("exec plugin %q %w; run it by hand to see its output", p.Command, err)
	}
	return credential, nil
}

func (p Plugin) run(ctx context.Context) ([]byte, error) {
	info, err := json.Marshal(clientauth.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: p.APIVersion, Kind: "ExecCredential"},
		Spec:     clientauth.ExecCredentialSpec{Cluster: p.Cluster},
	})
	if err != nil {
		return nil, errors.New("has a config that is not JSON")
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	output := &boundedBuffer{onFull: stop}
	cmd := exec.CommandContext(ctx, p.Command, p.Args...)
	cmd.Env = append(slices.Clone(p.Env), "KUBERNETES_EXEC_INFO="+string(info))
	cmd.Stdout = output
	// A child that the plugin left behind may hold the pipe open.
	cmd.WaitDelay = time.Second
	killAsGroup(cmd)

	err = cmd.Run()
	switch {
	case output.full:
		return nil, errors.New("printed more than 1 MiB and was ended")
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return output.data.Bytes(), nil
	case ctx.Err() != nil:
		return nil, errors.New("was ended")
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		if p.InstallHint != "" {
			return nil, fmt.Errorf("is not installed: %q", p.InstallHint)
		}
		return nil, errors.New("is not installed; add it to the image or to PATH")
	}
	return nil, fmt.Errorf("failed (%w); run it by hand to see its output", err)
}

type boundedBuffer struct {
	data   bytes.Buffer
	full   bool
	onFull func()
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.data.Len()+len(p) > maxOutput {
		b.full = true
		b.onFull()
		return 0, bytes.ErrTooLarge
	}
	return b.data.Write(p)
}

func parseOutput(output []byte) (*Credential, error) {
	objects, err := textfile.Objects(output)
	var answer clientauth.ExecCredential
	if err != nil || len(objects) != 1 || json.Unmarshal(objects[0], &answer) != nil || answer.Status == nil {
		return nil, errors.New("did not print an ExecCredential with a status")
	}
	status := answer.Status
	credential := &Credential{Token: strings.TrimSpace(status.Token)}
	if strings.ContainsFunc(credential.Token, unicode.IsControl) {
		return nil, errors.New("printed a token with a control character")
	}
	if status.ExpirationTimestamp != nil {
		credential.Expiry = status.ExpirationTimestamp.Time
	}
	if status.ClientCertificateData == "" && status.ClientKeyData == "" {
		if credential.Token == "" {
			return nil, errors.New("printed neither a token nor a certificate")
		}
		return credential, nil
	}
	cert, err := tls.X509KeyPair([]byte(status.ClientCertificateData), []byte(status.ClientKeyData))
	if err != nil {
		return nil, errors.New("printed a certificate and key that are not a PEM pair")
	}
	credential.Certificate = &cert
	if credential.Expiry.IsZero() && cert.Leaf != nil {
		credential.Expiry = cert.Leaf.NotAfter
	}
	return credential, nil
}
