package record

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/attempt"
)

const (
	// firstFormat is what every agent reads. A record has it unless an older agent would misread that record.
	firstFormat = 1
	// profileFormat is for a record with an unfinished attempt of ProfileProtocol, which an older agent would resume
	// without its patches or Secrets. A recovery needs neither.
	profileFormat = 2
	// verifyFormat is the same for VerifyProtocol, whose attempt an older agent would let succeed unverified.
	verifyFormat = 3
	// klusterletFormat is the same for KlusterletProtocol, whose attempt an older agent would let succeed unconfirmed.
	klusterletFormat = 4
	// patchesMark joins the last good revision's digest and the hash of its patches. An older agent then takes that
	// revision for another chart, and not for the plain one, and keeps the hash when it saves the record.
	patchesMark = "+patches:"

	namePrefix = "pinion-record."
	label      = v1alpha1.GroupName + "/record"
	secretType = corev1.SecretType(v1alpha1.GroupName + "/record")
	dataKey    = "record.json"
)

// ErrUnreadable marks a record that is damaged, or that a newer agent wrote.
var ErrUnreadable = errors.New("this agent cannot read its record")

type envelope struct {
	Format int `json:"format"`
	Record
}

// Decode reads a record's stored form.
func Decode(data []byte) (Record, error) {
	var stored envelope
	if err := json.Unmarshal(data, &stored); err != nil || (stored.Step != nil && len(stored.Attempts) == 0) {
		return Record{}, fmt.Errorf("%w: it is damaged", ErrUnreadable)
	}
	if stored.Format < firstFormat || stored.Format > klusterletFormat {
		return Record{}, fmt.Errorf("%w: it has format %d, not %d to %d", ErrUnreadable, stored.Format, firstFormat, klusterletFormat)
	}
	if good := stored.LastGood; good != nil {
		digest, patches, _ := strings.Cut(string(good.Digest), patchesMark)
		good.Digest, good.PatchesHash = v1alpha1.Digest(digest), patches
	}
	return stored.Record, nil
}

// Encode returns a record's stored form.
func Encode(r Record) ([]byte, error) {
	stored := envelope{Format: firstFormat, Record: r}
	switch {
	case r.Step == nil || r.Attempts.State() == attempt.Recovering:
	case r.Step.Order.Protocol >= v1alpha1.KlusterletProtocol:
		stored.Format = klusterletFormat
	case r.Step.Order.Protocol >= v1alpha1.VerifyProtocol:
		stored.Format = verifyFormat
	case r.Step.Order.Protocol >= v1alpha1.ProfileProtocol:
		stored.Format = profileFormat
	}
	if r.LastGood != nil && r.LastGood.PatchesHash != "" {
		stored.LastGood = new(*r.LastGood)
		stored.LastGood.Digest += v1alpha1.Digest(patchesMark + r.LastGood.PatchesHash)
	}
	return json.Marshal(stored)
}

// Store keeps records in one namespace. Each record has one writer.
type Store struct {
	Client    client.Client
	Namespace string
}

// AddOns lists the add-ons that have a record.
func (s Store) AddOns(ctx context.Context) ([]string, error) {
	var secrets corev1.SecretList
	if err := s.Client.List(ctx, &secrets, client.InNamespace(s.Namespace), client.HasLabels{label}); err != nil {
		return nil, fmt.Errorf("list records: %w", err)
	}
	names := make([]string, len(secrets.Items))
	for i := range secrets.Items {
		names[i] = secrets.Items[i].Labels[label]
	}
	return names, nil
}

// Load returns an add-on's record, which is empty if there is none.
func (s Store) Load(ctx context.Context, addOn string) (Record, error) {
	secret := s.secret(addOn)
	if err := s.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
		return Record{}, client.IgnoreNotFound(err)
	}
	r, err := Decode(secret.Data[dataKey])
	if err != nil {
		return r, fmt.Errorf("%w. Upgrade the agent, or delete the Secret %s/%s to adopt the add-on afresh", err, secret.Namespace, secret.Name)
	}
	return r, nil
}

// Save writes an add-on's record.
func (s Store) Save(ctx context.Context, addOn string, r Record) error {
	data, err := Encode(r)
	if err != nil {
		return fmt.Errorf("encode the record: %w", err)
	}
	secret := s.secret(addOn)
	secret.Data = map[string][]byte{dataKey: data}
	if err = s.Client.Update(ctx, secret); apierrors.IsNotFound(err) {
		err = s.Client.Create(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("save the record: %w", err)
	}
	return nil
}

// Delete forgets an add-on.
func (s Store) Delete(ctx context.Context, addOn string) error {
	return client.IgnoreNotFound(s.Client.Delete(ctx, s.secret(addOn)))
}

func (s Store) secret(addOn string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: namePrefix + addOn, Labels: map[string]string{label: addOn}},
		Type:       secretType,
	}
}
