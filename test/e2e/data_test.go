package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// database adds a StatefulSet with a claim, whose pods read the Secret key.
func database(name, retention string) chartOption {
	return file("templates/db.yaml", databaseManifest(name, retention))
}

func databaseManifest(name, retention string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: %[1]s}
spec:
  serviceName: db
  persistentVolumeClaimRetentionPolicy: {whenDeleted: %[2]s}
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: db, image: "db:1", envFrom: [{secretRef: {name: key}}], volumeMounts: [{name: data, mountPath: /data}]}]}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
`, name, retention)
}

// The ways in which charts make a key once.
var (
	lookedUpKey = file("templates/key.yaml", `
{{- $old := lookup "v1" "Secret" .Release.Namespace "key" }}
{apiVersion: v1, kind: Secret, metadata: {name: key}, data: {key: "{{ if $old }}{{ $old.data.key }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}"} }`)
	hookKey = file("templates/key.yaml", `
{apiVersion: v1, kind: Secret, metadata: {name: key, annotations: {helm.sh/hook: pre-install} }, stringData: {key: "{{ randAlphaNum 16 }}"} }`)
)

// migrating adds a hook that fails until the value migration says otherwise.
func migrating(event string) chartOption {
	return hookJob(event, `{{ .Values.migration | default `+"`broken`"+` }}`, false)
}

var migrationMended = values(`{"migration": "mended"}`)

// markDatabase returns a check that the database's claim and its key are still the same.
func (p pin) markDatabase() (intact func()) {
	p.t.Helper()
	state := func() string {
		p.t.Helper()
		claim := get[corev1.PersistentVolumeClaim](p.t, spoke(p.cluster), p.name, "data-db-0")
		return fmt.Sprintf("claim %s, deleted: %v, key %s", claim.UID, claim.DeletionTimestamp, p.key())
	}
	before := state()
	return func() {
		p.t.Helper()
		equal(p.t, "the database", state(), before)
	}
}

func (p pin) key() string {
	p.t.Helper()
	return string(get[corev1.Secret](p.t, spoke(p.cluster), p.name, "key").Data["key"])
}

func TestAKeyStaysWithItsVolume(t *testing.T) {
	t.Parallel()
	t.Run("through a retried install and a reinstall", func(t *testing.T) {
		t.Parallel()
		p := newAddOn(t).on(steady)
		p.publish("1.0.0", database("db", "Delete"), hookKey, migrating("post-install"))
		p.create("1.0.0").fails(v1alpha1.ReasonHookFailed)
		intact := p.markDatabase()
		p.edit(migrationMended).succeeds(v1alpha1.OperationInstall)
		intact()

		p.edit(onDelete(v1alpha1.DeletionUninstall)).delete().gone()
		intact()
		p.create("1.0.0", migrationMended).succeeds(v1alpha1.OperationInstall)
		intact()
	})
	t.Run("through a recovery", func(t *testing.T) {
		t.Parallel()
		p := newAddOn(t).installed(steady)
		p.publish("2.0.0", database("db", "Retain"), lookedUpKey, migrating("post-upgrade"))
		s := p.edit(desired("2.0.0")).fails(v1alpha1.ReasonHookFailed)
		p.recovered(s, "1.0.0")
		says(t, asJSON(t, s.Kept), "Secret "+p.name+"/key", "data-db-0")
		intact := p.markDatabase()
		p.edit(migrationMended).succeeds(v1alpha1.OperationUpgrade)
		intact()
	})
}

func TestARecoveryLeavesARotatedKey(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady, lookedUpKey)
	p.publish("1.1.0", lookedUpKey, failingHook("pre-upgrade"))
	p.onSpoke("patch", "secret", "key", "-p", `{"stringData": {"key": "rotated"}}`)
	p.recovered(p.edit(desired("1.1.0")).fails(v1alpha1.ReasonHookFailed), "1.0.0")
	equal(t, "the key", p.key(), "rotated")
}

func TestARenamedStatefulSetTakesNoClaimWithIt(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady, database("db", "Delete"), lookedUpKey)
	intact := p.markDatabase()
	p.publish("2.0.0", database("store", "Delete"), lookedUpKey, failingHook("post-upgrade"))
	pinion(t, "plan", p.name+"@2.0.0", "--cluster", steady).ok(string(v1alpha1.CheckDataLeftBehind), "data-db-0")
	p.recovered(p.edit(desired("2.0.0")).fails(v1alpha1.ReasonHookFailed), "1.0.0")
	intact()
}

func TestAResourceThatAnOperatorWouldCleanUpAfterIsNotDroppedUnasked(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	p := a.installed(steady, a.crd("crds", "url"), file("templates/db.yaml", `{apiVersion: "{{ .Release.Name }}.invalid/v1", kind: Widget, metadata: {name: db}}`))
	p.onSpoke("patch", p.crdName(), "db", "--type", "merge", "-p", `{"metadata": {"finalizers": ["example.invalid/database"]}}`)
	p.publish("2.0.0", a.crd("crds", "url"))
	p.edit(desired("2.0.0")).waits(v1alpha1.ReasonChecksFailed, string(v1alpha1.CheckResourceDeleted), "Widget")
	p.onSpoke("annotate", p.crdName(), "db", "helm.sh/resource-policy=keep")
	p.succeeds(v1alpha1.OperationUpgrade)
	equal(t, "its deletion", kubectl(t, "--context", steady, "-n", p.name, "get", p.crdName(), "db", "-o", "jsonpath={.metadata.deletionTimestamp}").ok().stdout, "")
}

func TestAClaimThatHasGrownBlocksNoWayBack(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	claim := func(size string) chartOption {
		return file("templates/claim.yaml", fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {storageClassName: %[1]s, volumeName: %[1]s, accessModes: [ReadWriteOnce], resources: {requests: {storage: %[2]s}}}`, a.name, size))
	}
	apply(t, fmt.Sprintf(`
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %[1]s}, provisioner: example.invalid/csi, allowVolumeExpansion: true}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec: {storageClassName: %[1]s, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: example.invalid, volumeHandle: %[1]s}}`, a.name),
		"--context", steady).ok()
	p := a.installed(steady, claim("1Gi"))
	p.publish("2.0.0", claim("2Gi"), failingHook("post-upgrade"))
	p.recovered(p.edit(desired("2.0.0")).fails(v1alpha1.ReasonHookFailed), "1.0.0")
	p.rollBack("back to 1.0.0")
	equal(t, "the claim's size", get[corev1.PersistentVolumeClaim](t, spoke(steady), p.name, "data").Spec.Resources.Requests.Storage().String(), "2Gi")
}

func TestWhatAnotherReleaseOwnsNowIsNotDeleted(t *testing.T) {
	t.Parallel()
	old, next := newAddOn(t), newAddOn(t)
	key := file("templates/key.yaml", `{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: `+old.name+`}, stringData: {key: shared}}`)
	claim := file("templates/claim.yaml", `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: `+old.name+`}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`)
	from := old.installed(steady, key, claim)
	from.onSpoke("annotate", "--overwrite", "secret/key", "meta.helm.sh/release-name="+next.name, "meta.helm.sh/release-namespace="+next.name)
	to := next.installed(steady, key)
	old.publish("2.0.0")
	from.edit(desired("2.0.0")).succeeds(v1alpha1.OperationUpgrade)
	equal(t, "the key", from.key(), "shared")

	// A claim that was only kept does not block its next owner.
	next.publish("2.0.0", key, claim)
	says(t, asJSON(t, to.edit(desired("2.0.0")).succeeds(v1alpha1.OperationUpgrade).Findings), string(v1alpha1.CheckDataTakenOver))
}

func TestAnUninstallKeepsWhatHelmWould(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady, file("templates/key.yaml",
		`{apiVersion: v1, kind: Secret, metadata: {name: key, annotations: {helm.sh/resource-policy: " Keep"}}, stringData: {key: kept}}`))
	p.edit(onDelete(v1alpha1.DeletionUninstall)).delete().gone()
	equal(t, "the key", p.key(), "kept")
}

func TestAWaiverCoversOneChange(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	p := a.installed(steady, a.crd("crds", "size", "unused", "precious"), storage)
	intact := p.storeData(map[string]any{"precious": "data"})
	p.publish("1.1.0", a.crd("crds", "size", "precious"), storage)
	p.publish("1.2.0", a.crd("crds", "size"), storage)
	p.edit(desired("1.1.0"), accept(v1alpha1.CheckFieldRemoved), func(pin *v1alpha1.AddOnPin) { pin.Spec.WaiveFor = "" }).succeeds(v1alpha1.OperationUpgrade)

	p.upgrade("1.2.0").exited(1)
	equal(t, "desiredVersion", p.get().Spec.DesiredVersion, "1.1.0")
	// The waiver that lets tests share the cluster has lapsed too.
	pinion(t, "pin", p.name, "1.2.0", "--cluster", steady).ok()
	p.blocked("precious", `waiver of FieldRemoved is not for 1.2.0`)
	intact()
}

func TestAKeyUnderAnotherNameIsNotReplacedUnasked(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady, database("db", "Retain"), lookedUpKey)
	intact := p.markDatabase()
	p.publish("1.1.0", database("db", "Retain"), lookedUpKey, rewritten("name: key", "name: auth", `Namespace "key"`, `Namespace "auth"`))
	p.publish("1.2.0", database("db", "Retain"), file("templates/key.yaml",
		`{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {password: "{{ randAlphaNum 16 }}"} }`))
	says(t, p.edit(desired("1.1.0")).blocked("/auth"), string(v1alpha1.CheckKeyReplaced))
	says(t, p.edit(desired("1.2.0")).blocked("in password"), string(v1alpha1.CheckKeyReplaced))
	intact()
}

func TestARollbackOfAMistakenKeyBringsTheVolumesKeyBack(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady, database("db", "Retain"), lookedUpKey, rewritten("{{ if $old }}", "{{ if .Values.key }}{{ b64enc .Values.key }}{{ else if $old }}"))
	intact := p.markDatabase()
	p.edit(values(`{"key": "mistaken"}`)).succeeds(v1alpha1.OperationReconfigure)
	equal(t, "the key", p.key(), "mistaken")
	p.rollBack("restoring values.key")
	intact()
}
