package v1alpha1

// SetBackAnnotation holds, on an agent's Lease, when the agent last found that the
// hub had lost its renewals, as it does when its etcd is restored from a snapshot.
// The time is in RFC 3339 form, on the cluster's clock.
const SetBackAnnotation = GroupName + "/hub-set-back"
