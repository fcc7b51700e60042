//go:build unix

package auth

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestOneRunServesAllUntilExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int32
		k := &keeper{limit: time.Minute, mint: func(context.Context) (*Credential, error) {
			runs.Add(1)
			time.Sleep(10 * time.Second)
			return &Credential{Token: "t", Expiry: time.Now().Add(time.Hour)}, nil
		}}
		hasty, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := k.get(hasty); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a request with a short deadline got %v", err)
		}
		for want := range int32(2) {
			var requests sync.WaitGroup
			for range 5 {
				requests.Go(func() { _, _ = k.get(t.Context()) })
			}
			if requests.Wait(); runs.Load() != want+1 {
				t.Errorf("%d runs, want %d", runs.Load(), want+1)
			}
			time.Sleep(time.Hour)
		}
	})
}

func script(text string) Plugin {
	return Plugin{Command: "sh", Args: []string{"-c", text}, Env: []string{"PATH=" + os.Getenv("PATH")}}
}

func TestFailuresNeverQuoteOutput(t *testing.T) {
	for text, want := range map[string]string{"echo planted": "ExecCredential", "echo planted >&2; exit 3": "status 3", "yes planted": "1 MiB"} {
		_, err := script(text).Mint(t.Context())
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "planted") {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

func TestHangingPluginIsEnded(t *testing.T) {
	k := &keeper{limit: 50 * time.Millisecond, mint: script("sleep 900").Mint}
	if _, err := k.get(t.Context()); !strings.Contains(fmt.Sprint(err), "--exec-timeout") {
		t.Errorf("got %v", err)
	}
}

func TestPluginsChildrenAreEndedToo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { _, _ = script("sleep 900 > '" + path + "' & wait").Mint(ctx) }()
	pipe, err := os.Open(path) // returns once the child runs, and ends when it dies
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = pipe.Close() }()
	cancel()
	_ = pipe.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadAll(pipe); err != nil {
		t.Errorf("the child lives on: %v", err)
	}
}

func TestEKSTokenIsSignedByTheRole(t *testing.T) {
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ROLEKEY</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
<SessionToken>t</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`)
	}))
	defer sts.Close()
	for key, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL_STS": sts.URL, "AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(key, value)
	}
	credential, err := EKS{ClusterName: "prod", Region: "eu-west-1", RoleARN: "arn:aws:iam::123456789012:role/viewer", AccessKeyID: "OWNKEY", SecretAccessKey: "s"}.Mint(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	signed, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(credential.Token, "k8s-aws-v1."))
	for _, want := range []string{"Action=GetCallerIdentity", "X-Amz-Credential=ROLEKEY", "eu-west-1", "X-Amz-Expires=60", "X-Amz-SignedHeaders=host%3Bx-k8s-aws-id"} {
		if !strings.Contains(string(signed), want) {
			t.Errorf("%s lacks %s", signed, want)
		}
	}
}

func FuzzParseOutput(f *testing.F) {
	f.Add([]byte(`{"status":{"token":"t","expirationTimestamp":"2030-01-01T00:00:00Z"}}`))
	f.Fuzz(func(t *testing.T, output []byte) {
		if c, err := parseOutput(output); err == nil && c.Token == "" && c.Certificate == nil {
			t.Error("an empty credential was accepted")
		}
	})
}
