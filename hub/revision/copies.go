package revision

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
)

const (
	// copyLabel is "true" on each copy, and sourceAnnotation says what it is of.
	copyLabel        = v1alpha1.GroupName + "/secret-copy"
	sourceAnnotation = v1alpha1.GroupName + "/copy-of"

	// maxSecretBytes bounds the values in one Secret, so that an order can hold several.
	maxSecretBytes = 64 << 10
)

// SecretCache says which Secrets the hub caches: those of its own namespace, but for the large ones that Helm keeps there.
func SecretCache(namespace string) cache.ByObject {
	return cache.ByObject{Namespaces: map[string]cache.Config{namespace: {}}, Field: fields.OneTermNotEqualSelector("type", "helm.sh/release.v1")}
}

// lookup is how revisions and copies are looked for.
type lookup int

const (
	// findOnly reads the cache, and leaves empty the name of a copy that it lacks.
	findOnly lookup = iota
	// findOrCreate reads the API server.
	findOrCreate
)

func (s *Store) reader(how lookup) client.Reader {
	if how == findOnly {
		return s.client
	}
	return s.live
}

// copies returns a copy of the present content of each Secret that a source names, or says why one cannot be used.
func (s *Store) copies(ctx context.Context, source *profile.Source, how lookup) (copied []v1alpha1.CopiedSecret, _ *policy.Refusal, _ error) {
	named := source.SecretsNamed()
	if len(named) == 0 {
		return nil, nil, nil
	}
	existing, err := s.allCopies(ctx, s.reader(how))
	if err != nil {
		return nil, nil, err
	}
	for _, ref := range named {
		data, refusal, err := s.read(ctx, s.reader(how), ref)
		if err != nil || refusal != nil {
			return nil, refusal, err
		}
		name := copyWith(existing, ref, data)
		if name == "" && how == findOrCreate {
			if name, err = s.createCopy(ctx, ref, data); err != nil {
				return nil, nil, err
			}
		}
		delete(s.unusedSince, name)
		copied = append(copied, v1alpha1.CopiedSecret{ValuesReference: ref, Copy: name})
	}
	return copied, nil, nil
}

// allCopies returns them with the oldest first, so that the same content always finds the same one.
func (s *Store) allCopies(ctx context.Context, reader client.Reader) ([]corev1.Secret, error) {
	var list corev1.SecretList
	if err := reader.List(ctx, &list, client.InNamespace(s.namespace), client.MatchingLabels{copyLabel: "true"}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list the copies of Secrets: %w", err)
	}
	slices.SortFunc(list.Items, func(a, b corev1.Secret) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return list.Items, nil
}

// read returns the values in a Secret as they are written there.
func (s *Store) read(ctx context.Context, reader client.Reader, ref v1alpha1.ValuesReference) ([]byte, *policy.Refusal, error) {
	key := client.ObjectKey{Namespace: s.namespace, Name: ref.Name}
	secret, err := index.Find[corev1.Secret](ctx, reader, key)
	if err != nil {
		return nil, nil, fmt.Errorf("read the Secret %s: %w", key, err)
	}
	if secret == nil {
		return nil, policy.Refuse(v1alpha1.ReasonSecretUnusable, "the Secret %s does not exist on the hub. Create it there", key), nil
	}
	data, found := secret.Data[ref.Key]
	switch {
	case !found:
		return nil, policy.Refuse(v1alpha1.ReasonSecretUnusable, "the Secret %s has no key %s. Add it, or name another key", key, ref.Key), nil
	case len(data) > maxSecretBytes:
		return nil, policy.Refuse(v1alpha1.ReasonSecretUnusable, "%s in the Secret %s is over the limit of %d KiB. Keep only what is secret there", ref.Key, key, maxSecretBytes>>10), nil
	}
	// An empty file is more likely a failed export than a wish to drop every secret from the fleet.
	if parsed, err := chart.ParseValues(data); err != nil || len(parsed) == 0 {
		// The parser's own words could quote the Secret.
		return nil, policy.Refuse(v1alpha1.ReasonSecretUnusable, //nolint:nilerr // The refusal reports it.
			"%s in the Secret %s is empty, or is not a valid values file such as \"token: TEXT\". 'pinion pin --dry-run -f FILE' on a copy says why", ref.Key, key), nil
	}
	return data, nil, nil
}

func sourceOf(ref v1alpha1.ValuesReference) string { return ref.Name + "/" + ref.Key }

// copyWith names the copy of a Secret that has some values, however they are spelled, or returns "".
func copyWith(copies []corev1.Secret, ref v1alpha1.ValuesReference, data []byte) string {
	wanted, _ := chart.ParseValues(data) // read has parsed them
	for i := range copies {
		if c := &copies[i]; c.Annotations[sourceAnnotation] == sourceOf(ref) && c.DeletionTimestamp == nil {
			if has, err := chart.ParseValues(c.Data[v1alpha1.CopyKey]); err == nil && reflect.DeepEqual(has, wanted) {
				return c.Name
			}
		}
	}
	return ""
}

// createCopy gives the copy a random name, since a hash of the content would let a viewer test guesses.
func (s *Store) createCopy(ctx context.Context, ref v1alpha1.ValuesReference, data []byte) (string, error) {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: s.namespace, Name: v1alpha1.CopyPrefix + utilrand.String(16),
			Labels: map[string]string{copyLabel: "true"}, Annotations: map[string]string{sourceAnnotation: sourceOf(ref)},
		},
		Immutable: new(true), Data: map[string][]byte{v1alpha1.CopyKey: data},
	}
	if err := s.client.Create(ctx, secret); err != nil {
		return "", fmt.Errorf("copy the Secret %s: %w", ref.Name, err)
	}
	return secret.Name, nil
}
