package install

import (
	"context"
	"fmt"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func (l *lifecycle) roles(t *testing.T) {
	role := func(name string) rbacv1.RoleRef { return rbacv1.RoleRef{Kind: "ClusterRole", Name: "pinion:" + name} }
	group := func(name string) []rbacv1.Subject { return []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: name}} }
	must(t, l.Create(t.Context(), &rbacv1.ClusterRoleBinding{ObjectMeta: named("", "admins"), RoleRef: role("fleet-admin"), Subjects: group("admins")}))
	must(t, l.Create(t.Context(), &rbacv1.ClusterRoleBinding{ObjectMeta: named("", "viewers"), RoleRef: role("viewer"), Subjects: group("viewers")}))
	must(t, l.Create(t.Context(), &rbacv1.RoleBinding{ObjectMeta: named("default", "tenants"), RoleRef: role("tenant"), Subjects: group("tenants")}))

	const pins, releases = "addonpins." + v1alpha1.GroupName, "addonreleases." + v1alpha1.GroupName
	for _, test := range []struct {
		group, verb, resource, namespace string
		allowed                          bool
	}{
		{"admins", "configure", pins, "default", true},
		{"admins", "create", releases, "", true},
		{"admins", "get", "secrets", l.Namespace, false},
		{"viewers", "watch", pins, "", true},
		{"viewers", "list", "managedclusters.cluster.open-cluster-management.io", "", true},
		{"viewers", "patch", pins, "default", false},
		{"tenants", "patch", pins, "default", true},
		{"tenants", "list", releases, "", true},
		{"tenants", "configure", pins, "default", false},
		{"tenants", "delete", pins, "default", false},
		{"tenants", "get", pins, l.Namespace, false},
		{"tenants", "create", releases, "", false},
	} {
		resource := schema.ParseGroupResource(test.resource)
		eventually(t, fmt.Sprintf("%+v", test), func(ctx context.Context) error {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				Groups: []string{test.group},
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Verb: test.verb, Group: resource.Group, Resource: resource.Resource, Namespace: test.namespace,
				},
			}}
			if err := l.Create(ctx, review); err != nil || review.Status.Allowed == test.allowed {
				return err
			}
			return fmt.Errorf("allowed is %t", review.Status.Allowed)
		})
	}
}
