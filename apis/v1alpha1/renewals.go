package v1alpha1

import "strconv"

// RenewalsAnnotation counts, on an agent's Lease on the hub, the renewals by all of
// the cluster's agents. Their lock on the cluster keeps a copy. Agents up to 0.2.0 do not count.
const RenewalsAnnotation = GroupName + "/renewals"

// Renewals returns the count in a Lease's annotations, or 0 if they have none.
func Renewals(annotations map[string]string) uint64 {
	count, err := strconv.ParseUint(annotations[RenewalsAnnotation], 10, 63)
	if err != nil {
		return 0
	}
	return count
}
