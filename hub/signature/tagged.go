package signature

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"

	"github.com/pinion-fleet/pinion/internal/registry"
)

// The annotations of a layer under the .sig tag.
const (
	signatureAnnotation   = "dev.cosignproject.cosign/signature"
	certificateAnnotation = "dev.sigstore.cosign/certificate"
	logEntryAnnotation    = "dev.sigstore.cosign/bundle"
	timestampAnnotation   = "dev.sigstore.cosign/rfc3161timestamp"
)

// bundleOfTagged puts the parts of a signature under the .sig tag into a bundle, which is all that sigstore-go reads.
// Version 0.1 is the one in which a log's signed promise is proof enough, and those signatures have no other.
func bundleOfTagged(stored registry.CosignSignature) (*protobundle.Bundle, error) {
	signature, err := base64.StdEncoding.DecodeString(stored.Annotations[signatureAnnotation])
	if err != nil {
		return nil, err
	}
	material := &protobundle.VerificationMaterial{}
	if block, _ := pem.Decode([]byte(stored.Annotations[certificateAnnotation])); block != nil {
		material.Content = &protobundle.VerificationMaterial_X509CertificateChain{
			X509CertificateChain: &protocommon.X509CertificateChain{Certificates: []*protocommon.X509Certificate{{RawBytes: block.Bytes}}},
		}
	}
	if annotation := stored.Annotations[logEntryAnnotation]; annotation != "" {
		entry, err := logEntryOf(annotation)
		if err != nil {
			return nil, err
		}
		material.TlogEntries = []*protorekor.TransparencyLogEntry{entry}
	}
	if annotation := stored.Annotations[timestampAnnotation]; annotation != "" {
		var timestamp struct{ SignedRFC3161Timestamp []byte }
		if err := json.Unmarshal([]byte(annotation), &timestamp); err != nil {
			return nil, err
		}
		material.TimestampVerificationData = &protobundle.TimestampVerificationData{
			Rfc3161Timestamps: []*protocommon.RFC3161SignedTimestamp{{SignedTimestamp: timestamp.SignedRFC3161Timestamp}},
		}
	}
	digest := sha256.Sum256(stored.Content)
	return &protobundle.Bundle{
		MediaType: "application/vnd.dev.sigstore.bundle+json;version=0.1", VerificationMaterial: material,
		Content: &protobundle.Bundle_MessageSignature{MessageSignature: &protocommon.MessageSignature{
			MessageDigest: &protocommon.HashOutput{Algorithm: protocommon.HashAlgorithm_SHA2_256, Digest: digest[:]}, Signature: signature,
		}},
	}, nil
}

func logEntryOf(annotation string) (*protorekor.TransparencyLogEntry, error) {
	var entry struct {
		SignedEntryTimestamp []byte
		Payload              struct {
			Body                     []byte
			IntegratedTime, LogIndex int64
			LogID                    string
		}
	}
	if err := json.Unmarshal([]byte(annotation), &entry); err != nil {
		return nil, err
	}
	var body struct{ Kind, APIVersion string }
	logID, errID := hex.DecodeString(entry.Payload.LogID)
	if err := errors.Join(errID, json.Unmarshal(entry.Payload.Body, &body)); err != nil {
		return nil, err
	}
	return &protorekor.TransparencyLogEntry{
		LogIndex: entry.Payload.LogIndex, LogId: &protocommon.LogId{KeyId: logID}, IntegratedTime: entry.Payload.IntegratedTime,
		KindVersion:      &protorekor.KindVersion{Kind: body.Kind, Version: body.APIVersion},
		InclusionPromise: &protorekor.InclusionPromise{SignedEntryTimestamp: entry.SignedEntryTimestamp}, CanonicalizedBody: entry.Payload.Body,
	}, nil
}
