//go:build linux

package ocmbed

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// hubHost is the name by which a klusterlet finds the hub. The hub's certificate has it.
	hubHost = "localhost"

	accountFolder = "/var/run/secrets/kubernetes.io/serviceaccount"
)

// root is the folder that the container sees as /.
func (w *podWorker) root() string { return filepath.Join(w.bed.Folder, podsFolder, string(w.pod.UID)) }

// fillRoot gives the container its program, its account and its volumes, and keeps those of Secrets up to date.
func (w *podWorker) fillRoot(ctx context.Context, img image) error {
	for _, mount := range w.pod.Spec.Containers[0].VolumeMounts {
		volume := w.pod.Spec.Volumes[slices.IndexFunc(w.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		var files map[string][]byte
		if volume.Secret != nil {
			secret, err := w.kube.CoreV1().Secrets(w.pod.Namespace).Get(ctx, volume.Secret.SecretName, metav1.GetOptions{})
			if err != nil {
				return fmt.Errorf("mount the volume %s: %w", volume.Name, err)
			}
			files = secret.Data
		}
		if err := w.writeFiles(mount.MountPath, files); err != nil {
			return err
		}
	}
	if w.prepared {
		return nil
	}
	token, err := w.kube.CoreV1().ServiceAccounts(w.pod.Namespace).CreateToken(ctx, w.pod.Spec.ServiceAccountName, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64((24 * time.Hour).Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("get the pod's token: %w", err)
	}
	hubAddress := "127.0.0.1"
	if img.fault == Offline {
		hubAddress = "127.0.0.2"
	}
	if err := errors.Join(
		w.writeFiles(accountFolder, map[string][]byte{
			"token": []byte(token.Status.Token), "ca.crt": w.bed.Config(w.cluster).CAData, "namespace": []byte(w.pod.Namespace),
		}),
		w.writeFiles("/etc", map[string][]byte{"hosts": []byte(hubAddress + " " + hubHost + "\n")}),
	); err != nil {
		return err
	}
	if err := os.Link(img.program, filepath.Join(w.root(), filepath.Base(img.program))); err != nil {
		return err
	}
	w.prepared = true
	return nil
}

// writeFiles makes a folder in the container, and replaces each file that differs in one step.
func (w *podWorker) writeFiles(folder string, files map[string][]byte) error {
	dir := filepath.Join(w.root(), folder)
	err := os.MkdirAll(dir, 0o700)
	for name, content := range files {
		path := filepath.Join(dir, name)
		if old, readErr := os.ReadFile(path); readErr != nil || !bytes.Equal(old, content) {
			err = errors.Join(err, os.WriteFile(path+".new", content, 0o600), os.Rename(path+".new", path))
		}
	}
	return err
}

// hostName guards the host name, which [Isolate] has made this program's own.
var hostName sync.Mutex

// startContainer starts the process with its pod's name as its host name, by which OCM
// names a leader. A process can only inherit that name, so this one takes it first.
func (w *podWorker) startContainer(img image) (*process, error) {
	hostName.Lock()
	defer hostName.Unlock()
	if err := syscall.Sethostname([]byte(w.pod.Name)); err != nil {
		return nil, fmt.Errorf("set the host name: %w", err)
	}
	return w.bed.startProcess(w.logName(), w.command(img))
}

// command is the container's own, in its root. Leaders are elected as in production, where
// a new pod is ready before it leads, but a candidate tries every 2 s and not every 26 s.
func (w *podWorker) command(img image) *exec.Cmd {
	args := append(slices.Clone(w.pod.Spec.Containers[0].Args), "--listen=127.0.0.1:"+strconv.Itoa(w.port), "--leader-election-retry-period=2s")
	if img.fault == Crashing {
		args = append(args, "--no-such-flag")
	}
	host, port := hostAndPort(w.bed.Config(w.cluster))
	return &exec.Cmd{
		Path: args[0], Args: args, Dir: "/",
		Env:         []string{"POD_NAME=" + w.pod.Name, "KUBERNETES_SERVICE_HOST=" + host, "KUBERNETES_SERVICE_PORT=" + port},
		SysProcAttr: &syscall.SysProcAttr{Chroot: w.root(), Cloneflags: syscall.CLONE_NEWUTS},
	}
}

// prober accepts any certificate, as a kubelet does: OCM's programs sign their own.
var prober = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

func healthy(ctx context.Context, port int, path string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://127.0.0.1:"+strconv.Itoa(port)+path, nil)
	if err != nil {
		return false
	}
	response, err := prober.Do(request)
	if err != nil {
		return false
	}
	_, err = io.Copy(io.Discard, response.Body)
	return errors.Join(err, response.Body.Close()) == nil && response.StatusCode == http.StatusOK
}
