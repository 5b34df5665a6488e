package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DefaultGitInterval applies to a repository that sets no interval.
const DefaultGitInterval = 30 * time.Second

// GitRepository is where the pins are kept, and from where a GitOps tool applies them to the hub.
type GitRepository struct {
	// url is https://, ssh:// or git@host:path, without a password. http:// and
	// git:// are for loopback alone.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	URL string `json:"url"`

	// branch is the one that the tool applies. Absent means the repository's default.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	Branch string `json:"branch,omitempty"`

	// path is the folder or file in which to look for pins. Absent means everywhere.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Path string `json:"path,omitempty"`

	// secretRef names a Secret in Pinion's namespace: a token, or an SSH
	// identity and known_hosts.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// interval is how often to look for others' commits and at a pull request,
	// and to try again after an error. Absent means 30s.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s') && duration(self) <= duration('1h')",message="must be from 1s to 1h, such as 30s"
	Interval *metav1.Duration `json:"interval,omitempty"`

	// pullRequest opens a pull request for each wave, in place of commits on the
	// branch. Merging it approves the wave, and closing it aborts the rollout.
	// +optional
	PullRequest *PullRequestSettings `json:"pullRequest,omitempty"`
}

// PullRequestSettings says where pull requests are opened.
type PullRequestSettings struct {
	// forge is GitHub, GitLab or Gitea.
	// +required
	Forge Forge `json:"forge"`

	// apiURL is the forge's API. Absent means its usual place on the repository's host.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	APIURL string `json:"apiURL,omitempty"`
}

// Forge is a kind of service that hosts repositories.
// +kubebuilder:validation:Enum=GitHub;GitLab;Gitea
type Forge string

// The forges.
const (
	ForgeGitHub Forge = "GitHub"
	ForgeGitLab Forge = "GitLab"
	ForgeGitea  Forge = "Gitea"
)

// PullRequestState is how a pull request stands.
// +kubebuilder:validation:Enum=Open;Merged;Closed
type PullRequestState string

// The states of a pull request.
const (
	PullRequestOpen   PullRequestState = "Open"
	PullRequestMerged PullRequestState = "Merged"
	PullRequestClosed PullRequestState = "Closed"
)

// PullRequest is one that a rollout has opened.
type PullRequest struct {
	// number identifies it in its repository.
	// +required
	Number int64 `json:"number"`

	// url is its page.
	// +required
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url"`

	// state is Open, Merged, or Closed without a merge.
	// +required
	State PullRequestState `json:"state"`
}

// GitStatus is what a rollout has done in its repository.
type GitStatus struct {
	// lastCommit is the latest commit that the rollout pushed to the branch.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	LastCommit string `json:"lastCommit,omitempty"`

	// withdrawal is the pull request that takes back what was merged and will not start.
	// +optional
	Withdrawal *PullRequest `json:"withdrawal,omitempty"`
}

// ByPullRequest reports whether each wave is approved by merging a pull request.
func (t *RolloutTemplate) ByPullRequest() bool { return t.Git != nil && t.Git.PullRequest != nil }
