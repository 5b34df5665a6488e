// Package promtest runs the real Prometheus, Alertmanager and promtool for a
// test, on loopback. A test skips if one is not installed, or fails if CI=true.
package promtest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	startTimeout = 2 * time.Minute
	pollInterval = 50 * time.Millisecond
)

// Promtool returns the path of that program.
func Promtool(t *testing.T) string {
	t.Helper()
	return find(t, "promtool")
}

func find(t *testing.T, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	stop := t.Skipf
	if os.Getenv("CI") == "true" {
		stop = t.Fatalf
	}
	stop("%s is not installed; on Debian, install prometheus and prometheus-alertmanager", names[0])
	return ""
}

// Server is a program that runs until the test ends.
type Server struct{ url string }

// URL returns its address.
func (s Server) URL() string { return s.url }

// Prometheus starts one with a configuration file.
func Prometheus(t *testing.T, config string) Server {
	t.Helper()
	return start(t, find(t, "prometheus"), "--config.file="+config, "--storage.tsdb.path="+t.TempDir())
}

// Alertmanager starts one with a configuration file, and without peers.
func Alertmanager(t *testing.T, config string) Server {
	t.Helper()
	return start(t, find(t, "alertmanager", "prometheus-alertmanager"), "--config.file="+config, "--storage.path="+t.TempDir(), "--cluster.listen-address=")
}

var listening = regexp.MustCompile(`msg="Listening on".* address=(127\.0\.0\.1:\d+)`)

func start(t *testing.T, program string, args ...string) (s Server) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), program, append(args, "--web.listen-address=127.0.0.1:0")...)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	running, ended := context.WithCancel(context.Background())
	go func() {
		_ = cmd.Wait() // the end of the test kills it
		_ = log.Close()
		ended()
	}()
	t.Cleanup(func() { <-running.Done() })

	var text []byte
	if err := wait.PollUntilContextTimeout(running, pollInterval, startTimeout, true, func(ctx context.Context) (bool, error) {
		text, err = os.ReadFile(log.Name())
		address := listening.FindSubmatch(text)
		if address == nil {
			return false, err
		}
		s.url = "http://" + string(address[1])
		_, notReady := s.do(ctx, http.MethodGet, "/-/ready", nil)
		return notReady == nil, nil
	}); err != nil {
		text, _ = os.ReadFile(log.Name()) // or else the error alone
		t.Fatalf("%s did not start: %v\n%s", program, err, text)
	}
	return s
}

// Get decodes the JSON at a path.
func Get[T any](ctx context.Context, s Server, path string) (answer T, err error) {
	body, err := s.do(ctx, http.MethodGet, path, nil)
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	return answer, err
}

// Post sends a value as JSON.
func Post[T any](ctx context.Context, s Server, path string, value T) error {
	body, err := json.Marshal(value)
	if err == nil {
		_, err = s.do(ctx, http.MethodPost, path, body)
	}
	return err
}

func (s Server) do(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, answer)
	}
	return answer, err
}
