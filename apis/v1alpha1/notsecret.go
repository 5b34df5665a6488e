package v1alpha1

// NotSecretAnnotation lists, with commas between, the paths of those values of a pin, a
// release or a catalog that look like secrets and are none, so that they may go into Git.
const NotSecretAnnotation = GroupName + "/not-secret"
