package process

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const parentVariable = "PROCESS_TEST_PARENT"

// family is a child with a grandchild. Both hold out open for as long as they live.
func family(out *os.File) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", "sleep 600 & echo started; wait")
	cmd.Stdout = out
	return cmd
}

func TestMain(m *testing.M) {
	if os.Getenv(parentVariable) != "" {
		panic(Run(context.Background(), family(os.Stdout)))
	}
	m.Run()
}

func TestNothingSurvives(t *testing.T) {
	for name, start := range map[string]func(t *testing.T, out *os.File) (end func()){
		"closing the group": func(t *testing.T, out *os.File) func() {
			group, err := NewGroup()
			must(t, err)
			_, err = group.Start(family(out))
			must(t, err)
			return group.Close
		},
		"a SIGKILL of the parent": func(t *testing.T, out *os.File) func() {
			parent := exec.Command(os.Args[0])
			parent.Env, parent.Stdout = append(os.Environ(), parentVariable+"=1"), out
			must(t, parent.Start())
			return func() {
				must(t, parent.Process.Kill())
				_ = parent.Wait()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			read, write, err := os.Pipe()
			must(t, err)
			must(t, read.SetReadDeadline(time.Now().Add(time.Minute)))
			end := start(t, write)
			must(t, write.Close())
			_, err = bufio.NewReader(read).ReadString('\n')
			must(t, err)

			end()
			if _, err := io.ReadAll(read); err != nil {
				t.Errorf("a process still holds the pipe: %v", err)
			}
		})
	}
}

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Run(ctx, exec.Command("sleep", "600")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestClosedGroupStartsNothing(t *testing.T) {
	group, err := NewGroup()
	must(t, err)
	group.Close()
	if _, err := group.Start(exec.Command("true")); err == nil {
		t.Error("a process joined a closed group")
	}
}

func TestTailIsBounded(t *testing.T) {
	tail := Tail([]byte(strings.Repeat(strings.Repeat("x", 5000)+"\n", 100) + "the cause\n"))
	if !strings.HasSuffix(tail, "\n    the cause") || len(tail) > tailLines*(tailLineBytes+10) {
		t.Errorf("got %d bytes that end in %q", len(tail), tail[len(tail)-20:])
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
