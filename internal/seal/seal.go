// Package seal encrypts a Secret of the hub for one cluster, and decrypts it there.
//
// The format is age's, with one X25519 recipient. Orders and agents' records store it.
package seal

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"filippo.io/age"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const (
	// blockSize is the multiple to which content is padded, so that a reader of the order cannot tell the length of a password.
	blockSize = 256
	// endOfContent comes between the content and the zeros that pad it.
	endOfContent = 0x80
)

var (
	// ErrMalformedRecipient is returned for a recipient to which nothing can be sealed.
	ErrMalformedRecipient = errors.New("it is no X25519 recipient of age")
	// ErrDamaged is returned for data that the key does not open.
	ErrDamaged = errors.New("the sealed data is damaged")
)

// For seals content to a recipient. No two results are the same.
func For(recipient v1alpha1.Recipient, content []byte) ([]byte, error) {
	to, err := age.ParseX25519Recipient(string(recipient)) //nolint:staticcheck // A Recipient is X25519, which is not post-quantum: see docs/secrets.md.
	if err != nil {
		return nil, ErrMalformedRecipient // the parser's words quote what a cluster wrote
	}
	padded := slices.Concat(content, []byte{endOfContent}, make([]byte, blockSize-1-len(content)%blockSize))
	sealing, err := age.EncryptReader(bytes.NewReader(padded), to)
	if err != nil {
		return nil, ErrMalformedRecipient // it is a point of low order
	}
	return io.ReadAll(sealing)
}

// Open returns the content of sealed data.
func Open(key *age.X25519Identity, data []byte) ([]byte, error) {
	opening, err := age.Decrypt(bytes.NewReader(data), key)
	if err != nil {
		return nil, ErrDamaged
	}
	padded, err := io.ReadAll(opening)
	content, isPadded := bytes.CutSuffix(bytes.TrimRight(padded, "\x00"), []byte{endOfContent})
	if err != nil || !isPadded {
		return nil, ErrDamaged
	}
	return content, nil
}
