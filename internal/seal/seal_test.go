package seal

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func newKey(t *testing.T) (*age.X25519Identity, v1alpha1.Recipient) {
	t.Helper()
	key, err := age.GenerateX25519Identity() //nolint:staticcheck // A Recipient is X25519, which is not post-quantum: see docs/secrets.md.
	if err != nil {
		t.Fatal(err)
	}
	return key, v1alpha1.Recipient(key.Recipient().String())
}

func TestOnlyTheRecipientOpensWhatIsSealed(t *testing.T) {
	key, recipient := newKey(t)
	other, _ := newKey(t)
	lengths := map[int]bool{}
	for _, content := range []string{"", "password: a", "ends like padding\x80\x00\x00", strings.Repeat("x", blockSize-1), strings.Repeat("x", blockSize)} {
		data, err := For(recipient, []byte(content))
		if err != nil {
			t.Fatal(err)
		}
		lengths[len(data)] = true
		if got, err := Open(key, data); err != nil || !bytes.Equal(got, []byte(content)) {
			t.Errorf("%q came back as %q, %v", content, got, err)
		}
		_, errOther := Open(other, data)
		_, errCut := Open(key, data[:len(data)-1])
		if !errors.Is(errOther, ErrDamaged) || !errors.Is(errCut, ErrDamaged) {
			t.Errorf("another key gives %v, and data that was cut short %v", errOther, errCut)
		}
	}
	if len(lengths) != 2 {
		t.Errorf("the sealed data has the lengths %v, want one for each number of blocks", lengths)
	}
}

func TestAMalformedRecipientIsRefused(t *testing.T) {
	key, recipient := newKey(t)
	for _, malformed := range []v1alpha1.Recipient{"", "age1", recipient[:len(recipient)-1], recipient + "\n", v1alpha1.Recipient(key.String())} {
		if _, err := For(malformed, nil); !errors.Is(err, ErrMalformedRecipient) {
			t.Errorf("%q: got %v", malformed, err)
		}
	}
}
