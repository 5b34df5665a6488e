package describe

import (
	"errors"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/pinion-fleet/pinion/internal/message"
)

// refusalPrefix is what the API server puts before a refusal's own words. A Status has no field for those alone.
var refusalPrefix = regexp.MustCompile(`^(admission webhook "[^"]*" denied the request: )?(\S+ "[^"]*" is (invalid|forbidden): )?`)

// invalidPrefix starts the message of a cause of the type FieldValueInvalid. CEL rules give the value's type there.
var invalidPrefix = regexp.MustCompile(`^Invalid value: ("(string|object)": )?`)

// Refusal returns the API server's answer without what it puts around a refusal's own words.
func Refusal(err error) string {
	answer, _ := errors.AsType[*apierrors.StatusError](err)
	if answer == nil || !apierrors.IsInvalid(answer) || answer.ErrStatus.Details == nil || len(answer.ErrStatus.Details.Causes) == 0 {
		return message.Clean(refusalPrefix.ReplaceAllString(err.Error(), ""))
	}
	var faults []error
	for _, cause := range answer.ErrStatus.Details.Causes {
		text := invalidPrefix.ReplaceAllString(cause.Message, "")
		if cause.Field != "" {
			text = cause.Field + ": " + text
		}
		faults = append(faults, errors.New(text))
	}
	return message.Clean(utilerrors.NewAggregate(faults).Error())
}
