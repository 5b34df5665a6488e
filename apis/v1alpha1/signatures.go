package v1alpha1

const (
	// ConditionSignaturesReady is true on a catalog with signatures while no cluster runs a chart that lacks a trusted one.
	ConditionSignaturesReady = "SignaturesReady"
	// ConditionUntrusted is on a pin only while its cluster runs a chart that lacks a trusted signature.
	ConditionUntrusted = "Untrusted"
)

// TrustedSigner is someone whose signature makes a release usable.
// +kubebuilder:validation:XValidation:rule="[has(self.publicKey), has(self.keyless), has(self.provenance)].filter(set, set).size() == 1",message="set exactly one of publicKey, keyless and provenance"
type TrustedSigner struct {
	// publicKey trusts cosign's signatures by each key in the Secret whose name ends in .pub.
	// +optional
	PublicKey *TrustSource `json:"publicKey,omitempty"`

	// keyless trusts cosign's signatures by an identity.
	// +optional
	Keyless *KeylessSigner `json:"keyless,omitempty"`

	// provenance trusts Helm's .prov files by each key in the Secret's
	// OpenPGP keyrings, whose names end in .gpg or .asc.
	// +optional
	Provenance *TrustSource `json:"provenance,omitempty"`
}

// TrustSource says where public keys are kept.
type TrustSource struct {
	// secretRef names a Secret in the hub's own namespace.
	// +required
	SecretRef SecretReference `json:"secretRef"`
}

// KeylessSigner is an identity to which a Sigstore instance issues certificates.
// +kubebuilder:validation:XValidation:rule="has(self.subject) != has(self.subjectPattern)",message="set exactly one of subject and subjectPattern"
type KeylessSigner struct {
	// issuer is the exact address of the OIDC issuer, such as https://token.actions.githubusercontent.com.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Issuer string `json:"issuer"`

	// subject is the exact identity: an email address, or the address of a workflow.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Subject string `json:"subject,omitempty"`

	// subjectPattern is a regular expression that must match the whole identity.
	// It is for workflows, whose identity ends in the Git tag of each version.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	SubjectPattern string `json:"subjectPattern,omitempty"`

	// trustedRoot holds the instance's trusted_root.json. The hub fetches none itself.
	// +required
	TrustedRoot TrustSource `json:"trustedRoot"`
}

// SignatureVerdict is what the hub found when it verified a release's chart. It has either a signer or a reason.
type SignatureVerdict struct {
	// signer says who signed the chart: a key by its Secret and name, or an identity and its issuer.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Signer string `json:"signer,omitempty"`

	// reason says why no trusted signature was found.
	// +optional
	Reason Reason `json:"reason,omitempty"`

	// message gives the cause and the fix.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`

	// policy is a hash of the entry of the catalog's signatures that trusts the signer, or of
	// all entries if none does. The verdict counts only while the catalog has the same.
	// +required
	Policy Digest `json:"policy"`

	// keys is a hash of the signer's key or trusted root, or of all that were tried.
	// The hub drops the verdict when the Secrets no longer have the same.
	// +required
	Keys Digest `json:"keys"`
}
