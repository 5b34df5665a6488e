// Package v1alpha1 holds the kinds of lifecycle.open-cluster-management.io.
//
// It depends on apimachinery alone, so that other programs can import it
// cheaply. Every kind follows kstatus, and each status has a single writer:
// the agent for an AddOnOrder, the hub for the rest.
//
// +kubebuilder:object:generate=true
// +groupName=lifecycle.open-cluster-management.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupName is the API group of every Pinion kind.
const GroupName = "lifecycle.open-cluster-management.io"

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1alpha1"}

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&AddOnCatalog{}, &AddOnCatalogList{},
		&AddOnOrder{}, &AddOnOrderList{},
		&AddOnPin{}, &AddOnPinList{},
		&AddOnProfile{}, &AddOnProfileList{},
		&AddOnRelease{}, &AddOnReleaseList{},
		&AddOnRollout{}, &AddOnRolloutList{},
		&AuditRecord{}, &AuditRecordList{},
		&ChartMirror{}, &ChartMirrorList{},
		&EventSink{}, &EventSinkList{},
		&MaintenanceSchedule{}, &MaintenanceScheduleList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
