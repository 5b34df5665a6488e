package version

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

var notInName = regexp.MustCompile(`[^a-z0-9.]+`)

// ObjectName is PREFIX-VERSION where that is a valid name. Elsewhere a hash
// keeps apart the versions that cleaning makes equal, such as +a and +A.
func ObjectName(prefix string, v v1alpha1.Version) string {
	name := prefix + "-" + string(v)
	if len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	var labels []string
	for label := range strings.SplitSeq(notInName.ReplaceAllString(strings.ToLower(name), "-"), ".") {
		label = strings.Trim(label, "-")
		if label != "" {
			labels = append(labels, label)
		}
	}
	hash := sha256.Sum256([]byte(v))
	return fmt.Sprintf("%s-%x", strings.Join(labels, "."), hash[:4])
}
