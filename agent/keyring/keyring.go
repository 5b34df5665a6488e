// Package keyring keeps the agent's sealing key in a Secret on its cluster, and opens what the hub has sealed to it.
//
// A key that is lost or damaged is replaced, and the hub seals to the new one. Only the agent
// that holds the cluster's lock may use a Keyring, so no two processes make keys at once.
package keyring

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"filippo.io/age"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/seal"
)

const (
	// SecretName is that of the key's Secret, in the agent's namespace.
	SecretName = "pinion-sealing-key"

	secretType = corev1.SecretType(v1alpha1.GroupName + "/sealing-key")
	dataKey    = "key.txt"
)

// Keyring is safe for concurrent use.
type Keyring struct {
	client    client.Client
	namespace string

	refreshing sync.Mutex // is held while the Secret is read or written

	mu sync.Mutex // guards the rest
	// keys are all that this process has had, so that a step goes on when its key is replaced.
	keys    map[v1alpha1.Recipient]*age.X25519Identity
	current v1alpha1.Recipient
}

// New returns the keyring of the agent in a namespace. It reads nothing yet.
func New(c client.Client, namespace string) *Keyring {
	return &Keyring{client: c, namespace: namespace, keys: map[v1alpha1.Recipient]*age.X25519Identity{}}
}

// Recipient returns the one to publish. It is empty until a Refresh has succeeded.
func (k *Keyring) Recipient() v1alpha1.Recipient {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.current
}

// Refresh reads the key from the cluster, or stores a new one there.
func (k *Keyring) Refresh(ctx context.Context) error {
	k.refreshing.Lock()
	defer k.refreshing.Unlock()
	key, err := k.loadOrCreate(ctx)
	if err != nil {
		return fmt.Errorf("keep the sealing key in the Secret %s/%s: %w", k.namespace, SecretName, err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.current = v1alpha1.Recipient(key.Recipient().String())
	k.keys[k.current] = key
	return nil
}

func (k *Keyring) loadOrCreate(ctx context.Context) (*age.X25519Identity, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: k.namespace, Name: SecretName}, Type: secretType}
	err := k.client.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	missing := apierrors.IsNotFound(err)
	if err != nil && !missing {
		return nil, err
	}
	if key, err := age.ParseX25519Identity(strings.TrimSpace(string(secret.Data[dataKey]))); err == nil {
		return key, nil
	}
	key, err := age.GenerateX25519Identity() //nolint:staticcheck // A Recipient is X25519, which is not post-quantum: see docs/secrets.md.
	if err != nil {
		return nil, err
	}
	secret.Data = map[string][]byte{dataKey: []byte(key.String())}
	if missing {
		err = k.client.Create(ctx, secret)
	} else {
		err = k.client.Update(ctx, secret)
	}
	if err != nil {
		return nil, err
	}
	log.FromContext(ctx).Info("Made a new sealing key", "recipient", key.Recipient().String())
	return key, nil
}

// UnavailableError says why a Secret of the hub cannot be opened. That lasts until the hub has sealed it again.
type UnavailableError struct{ Refusal *policy.Refusal }

func (e *UnavailableError) Error() string { return e.Refusal.Message }

// Open returns the content of the hub's Secret of some name. sealed may be nil. Each error is an [*UnavailableError].
func (k *Keyring) Open(ctx context.Context, name string, sealed *v1alpha1.Sealed) ([]byte, error) {
	unavailable := func(reason v1alpha1.Reason, format string, args ...any) ([]byte, error) {
		return nil, &UnavailableError{policy.Refuse(reason, format, args...)}
	}
	if sealed == nil {
		sealed = &v1alpha1.Sealed{}
	}
	if problem := sealed.Problem; problem != nil {
		return unavailable(problem.Reason, "%s", problem.Message)
	}
	if k.Recipient() == "" {
		if err := k.Refresh(ctx); err != nil {
			return unavailable(v1alpha1.ReasonWaitingForKey, "the agent has no key to open the hub's Secret %s with: %v", name, err)
		}
	}
	k.mu.Lock()
	key := k.keys[sealed.Recipient]
	k.mu.Unlock()
	if key == nil {
		return unavailable(v1alpha1.ReasonWaitingForKey, "the hub has yet to seal the Secret %s to the agent's present key. It does once it sees that key on the Lease %s", name, v1alpha1.AgentName)
	}
	content, err := seal.Open(key, sealed.Data)
	if err != nil {
		return unavailable(v1alpha1.ReasonSecretUnusable, "the agent cannot open the hub's Secret %s: %v. Delete the Secret %s/%s on the cluster, and the hub seals it again",
			name, err, k.namespace, SecretName)
	}
	return content, nil
}
