package sealing

import (
	"reflect"
	"strings"
	"testing"

	"filippo.io/age"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/seal"
)

const copyName = v1alpha1.CopyPrefix + "a"

func newOrder() *v1alpha1.AddOnOrderSpec {
	pull := &v1alpha1.PullSecretReference{SecretReference: v1alpha1.SecretReference{Name: "pull"}, Distribute: true}
	return &v1alpha1.AddOnOrderSpec{
		Action: v1alpha1.ActionApply, Secrets: []v1alpha1.OrderedSecret{{CopiedSecret: v1alpha1.CopiedSecret{Copy: copyName}}},
		Helm: &v1alpha1.OrderedHelm{ChartSource: v1alpha1.ChartSource{Chart: "oci://registry.example/charts/hello", SecretRef: pull}},
	}
}

func TestWhatIsSealedKeptAndRefused(t *testing.T) {
	const (
		values = "token: abcd"
		kept   = "as it stood"
		absent = "absent"
		// {"password": "secret", "username": "fleet"}, and nothing else of that Secret.
		login = `{"password":"c2VjcmV0","username":"ZmxlZXQ="}`
	)
	keys := map[v1alpha1.Recipient]*age.X25519Identity{}
	newRecipient := func() v1alpha1.Recipient {
		key, err := age.GenerateX25519Identity() //nolint:staticcheck // A Recipient is X25519, which is not post-quantum: see docs/secrets.md.
		if err != nil {
			t.Fatal(err)
		}
		keys[v1alpha1.Recipient(key.Recipient().String())] = key
		return v1alpha1.Recipient(key.Recipient().String())
	}
	fill := func(in *input, size int) {
		in.standing = v1alpha1.AddOnOrderSpec{}
		in.secrets[copyName].Data[v1alpha1.CopyKey] = []byte(strings.Repeat("x", size))
	}
	for name, tc := range map[string]struct {
		change             func(*input, *v1alpha1.AddOnOrderSpec)
		values, pullSecret string
	}{
		"nothing has changed":      {func(*input, *v1alpha1.AddOnOrderSpec) {}, kept, kept},
		"the hub has just started": {func(in *input, _ *v1alpha1.AddOnOrderSpec) { in.recipient = "" }, kept, kept},
		"the agent has no key": {func(in *input, _ *v1alpha1.AddOnOrderSpec) {
			in.recipient, in.standing = "", v1alpha1.AddOnOrderSpec{}
		}, absent, absent},
		"the key is new":             {func(in *input, _ *v1alpha1.AddOnOrderSpec) { in.recipient = newRecipient() }, values, login},
		"the key is malformed":       {func(in *input, _ *v1alpha1.AddOnOrderSpec) { in.recipient = "age1" }, "WaitingForKey", "WaitingForKey"},
		"the pull Secret is rotated": {func(in *input, _ *v1alpha1.AddOnOrderSpec) { in.secrets["pull"].ResourceVersion = "2" }, kept, login},
		"the chart has moved":        {func(_ *input, o *v1alpha1.AddOnOrderSpec) { o.Helm.Chart += "2" }, kept, login},
		"both Secrets have gone":     {func(in *input, _ *v1alpha1.AddOnOrderSpec) { clear(in.secrets) }, kept, "SecretUnusable: the Secret hub/pull, which"},
		"the copy has gone, and the key": {func(in *input, _ *v1alpha1.AddOnOrderSpec) {
			in.recipient, in.secrets[copyName] = newRecipient(), nil
		}, "SecretUnusable: the hub's copy", login},
		"the pull Secret has no password": {func(in *input, _ *v1alpha1.AddOnOrderSpec) {
			in.secrets["pull"].ResourceVersion, in.secrets["pull"].Data["password"] = "2", nil
		}, kept, "only one of username and password"},
		"a pin names another Secret": {func(in *input, o *v1alpha1.AddOnOrderSpec) {
			o.Secrets[0].Copy, in.secrets["git"] = "git", in.secrets[copyName]
			in.secrets["git"].Name = "git"
		}, "is not a copy", kept},
		"a copy can be edited": {func(in *input, _ *v1alpha1.AddOnOrderSpec) {
			in.recipient, in.secrets[copyName].Immutable = newRecipient(), nil
		}, "is not a copy", login},
		"the Secrets are at the limit":       {func(in *input, _ *v1alpha1.AddOnOrderSpec) { fill(in, v1alpha1.MaxSealedBytes-len(login)) }, "xxxx", login},
		"the Secrets are over the limit":     {func(in *input, _ *v1alpha1.AddOnOrderSpec) { fill(in, v1alpha1.MaxSealedBytes-len(login)+1) }, "xxxx", "limit of 256 KiB"},
		"the pull Secret is not distributed": {func(_ *input, o *v1alpha1.AddOnOrderSpec) { o.Helm.SecretRef.Distribute = false }, kept, absent},
		"an uninstall pulls nothing":         {func(_ *input, o *v1alpha1.AddOnOrderSpec) { o.Action = v1alpha1.ActionUninstall }, kept, absent},
	} {
		t.Run(name, func(t *testing.T) {
			in := input{namespace: "hub", recipient: newRecipient(), secrets: map[string]*corev1.Secret{
				copyName: {ObjectMeta: metav1.ObjectMeta{Name: copyName}, Immutable: new(true), Data: map[string][]byte{v1alpha1.CopyKey: []byte(values)}},
				"pull":   {Data: map[string][]byte{"username": []byte("fleet"), "password": []byte("secret"), "tls.key": []byte("private")}},
			}}
			standing, order := newOrder(), newOrder()
			in.seal(standing)
			in.standing = *standing
			tc.change(&in, order)
			in.seal(order)
			check := func(sealed, before *v1alpha1.Sealed, want string) {
				t.Helper()
				var got string
				switch {
				case sealed == nil:
					got = absent
				case reflect.DeepEqual(sealed, before):
					got = kept
				case sealed.Problem != nil && sealed.Data == nil:
					got = string(sealed.Problem.Reason) + ": " + sealed.Problem.Message
				default:
					content, err := seal.Open(keys[in.recipient], sealed.Data)
					if err != nil {
						t.Fatal(err)
					}
					got = string(content)
				}
				if !strings.Contains(got, want) {
					t.Errorf("got %.200q, want %q", got, want)
				}
			}
			check(order.Secrets[0].Sealed, standing.Secrets[0].Sealed, tc.values)
			check(order.PullSecret, standing.PullSecret, tc.pullSecret)

			again := order.DeepCopy()
			in.standing = *order
			if in.seal(again); !reflect.DeepEqual(again, order) {
				t.Error("sealing the order again changed it")
			}
		})
	}
}
