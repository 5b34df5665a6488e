package sandbox

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pinion-fleet/pinion/test/sandbox/internal/network"
)

// ErrNotRunning means that no sandbox runs in a folder.
var ErrNotRunning = errors.New("no sandbox is running")

// Action is something that one process can ask of another's sandbox.
type Action string

// The actions, each the counterpart of a method of Sandbox.
const (
	ActionKill  Action = "kill"
	ActionStart Action = "start"
	ActionCut   Action = "cut"
	ActionMend  Action = "mend"
	ActionJoin  Action = "join"
	actionStop  Action = "stop"
)

// endpoint says how to reach a running sandbox. It is a port with a token, in a
// file that only the owner can read, because a Unix socket in the folder would
// limit the folder's path to about 100 bytes.
type endpoint struct {
	Address string `json:"address"`
	Token   string `json:"token"`
}

// serveControl accepts actions from now on, so that even a start can be stopped.
func (s *Sandbox) serveControl() error {
	listener, err := net.Listen("tcp", network.Loopback+":0")
	if err != nil {
		return fmt.Errorf("listen for commands: %w", err)
	}
	self := endpoint{Address: listener.Addr().String(), Token: rand.Text()}
	server := &http.Server{ReadHeaderTimeout: readHeaderTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+self.Token)) != 1 {
			http.Error(w, "the token is not this sandbox's", http.StatusUnauthorized)
		} else if err := s.perform(r.Context(), Action(r.FormValue("action")), r.FormValue("name"), r.URL.Query()["label"]); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		}
	})}
	go func() { _ = server.Serve(listener) }() // returns when closed
	s.onStop(func() error {
		// Let the answer to a stop request out, but wait for no idle client.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = server.Shutdown(ctx)
		return server.Close()
	})
	data, err := json.Marshal(self)
	if err != nil {
		return err
	}
	return os.WriteFile(s.dir.control(), data, 0o600)
}

func (s *Sandbox) perform(ctx context.Context, action Action, name string, labels []string) error {
	if action == actionStop {
		go func() { _ = s.Stop() }() // the owner gets the error from its own call
		return nil
	}
	select {
	case <-s.started:
	default:
		return errors.New("the sandbox is still starting: try again when `up` reports it ready")
	}
	if err := context.Cause(s.life); err != nil {
		return err
	}
	switch action {
	case ActionKill:
		return s.Kill(name)
	case ActionStart:
		return s.StartProcess(ctx, name)
	case ActionCut:
		return s.Cut(name)
	case ActionMend:
		return s.Mend(name)
	case ActionJoin:
		byKey := map[string]string{}
		for _, label := range labels {
			key, value, found := strings.Cut(label, "=")
			if !found {
				return fmt.Errorf("the label %q has no value: write KEY=VALUE, as in stage=prod", label)
			}
			byKey[key] = value
		}
		return s.Join(ctx, name, byKey)
	default:
		return fmt.Errorf("unknown action %q", action)
	}
}

// Request has the sandbox that runs in dir perform an action on Hub or a spoke.
// labels, each as KEY=VALUE, are those of a spoke that joins.
func Request(ctx context.Context, dir string, action Action, name string, labels ...string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	switch running, err := folder(dir).running(); {
	case err != nil:
		return err
	case !running:
		return fmt.Errorf("%w in %s", ErrNotRunning, dir)
	}
	var target endpoint
	data, err := os.ReadFile(folder(dir).control())
	if err == nil {
		err = json.Unmarshal(data, &target)
	}
	if err != nil {
		return fmt.Errorf("the sandbox in %s is starting or stopping, so try again: %w", dir, err)
	}

	query := url.Values{"action": {string(action)}, "name": {name}, "label": labels}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+target.Address+"/?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+target.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("reach the sandbox in %s: %w", dir, err)
	}
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(strings.TrimSpace(string(answer)))
	}
	return errors.Join(err, response.Body.Close())
}

// Down stops the sandbox that runs in dir, and returns when its processes have ended.
func Down(ctx context.Context, dir string) error {
	if err := Request(ctx, dir, actionStop, ""); err != nil {
		return err
	}
	err := wait.PollUntilContextTimeout(ctx, pollInterval, time.Minute, false, func(context.Context) (bool, error) {
		running, err := folder(dir).running()
		return !running, err
	})
	if err != nil {
		return fmt.Errorf("wait for the sandbox in %s to stop: %w", dir, err)
	}
	return nil
}
