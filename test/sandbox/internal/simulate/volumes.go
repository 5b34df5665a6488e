package simulate

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
)

const (
	storageClass = "standard"
	provisioner  = "sandbox.pinion.invalid"

	defaultClassAnnotation = "storageclass.kubernetes.io/is-default-class"
	// The volume controller asks an external provisioner for a volume with the
	// first of these, and leaves it the deletion of volumes that have the second.
	provisionerAnnotation   = "volume.kubernetes.io/storage-provisioner"
	provisionedByAnnotation = "pv.kubernetes.io/provisioned-by"
)

// StartVolumes creates a default StorageClass and, until ctx ends, gives each of
// its claims a volume that stores nothing.
func StartVolumes(ctx context.Context, client kubernetes.Interface) error {
	if _, err := client.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: storageClass, Annotations: map[string]string{defaultClassAnnotation: "true"}},
		Provisioner: provisioner,
	}, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("create the default StorageClass: %w", err)
	}

	core := client.CoreV1()
	go watch(ctx, core.RESTClient(), "persistentvolumeclaims", &corev1.PersistentVolumeClaim{}, func(claim *corev1.PersistentVolumeClaim) error {
		if claim.Annotations[provisionerAnnotation] != provisioner || claim.Spec.VolumeName != "" {
			return nil
		}
		_, err := core.PersistentVolumes().Create(ctx, volumeFor(claim), metav1.CreateOptions{})
		return err
	})
	go watch(ctx, core.RESTClient(), "persistentvolumes", &corev1.PersistentVolume{}, func(volume *corev1.PersistentVolume) error {
		if volume.Annotations[provisionedByAnnotation] != provisioner || volume.Status.Phase != corev1.VolumeReleased ||
			volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
			return nil
		}
		return core.PersistentVolumes().Delete(ctx, volume.Name, metav1.DeleteOptions{})
	})
	return nil
}

// watch calls act on each new or changed object, with a few retries.
func watch[T runtime.Object](ctx context.Context, client rest.Interface, resource string, kind T, act func(T) error) {
	failed := func(err error) bool {
		return err != nil && ctx.Err() == nil && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err)
	}
	handle := func(object any) {
		if err := retry.OnError(retry.DefaultBackoff, failed, func() error { return act(object.(T)) }); failed(err) {
			klog.FromContext(ctx).Error(err, "Failed to simulate storage", "resource", resource)
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything()),
		ObjectType:    kind,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: handle, UpdateFunc: func(_, object any) { handle(object) }},
	})
	informer.RunWithContext(ctx)
}

func volumeFor(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	volume := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{provisionedByAnnotation: provisioner}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			ClaimRef:                      &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: provisioner, VolumeHandle: name}},
		},
	}
	if claim.Spec.StorageClassName != nil {
		volume.Spec.StorageClassName = *claim.Spec.StorageClassName
	}
	return volume
}
