package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/audit"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

// fleetAdmins gives some users the rights of the role pinion:fleet-admin, under names of an add-on's own.
func (a *addOn) fleetAdmins(names ...string) (users []string) {
	for _, name := range names {
		user := name + "@" + a.name
		kubectl(a.t, "create", "clusterrolebinding", name+"-"+a.name, "--clusterrole=pinion:fleet-admin", "--user="+user).ok()
		eventually(a.t, func() error { return actAs(user).List(a.t.Context(), &v1alpha1.AddOnRolloutList{}) })
		users = append(users, user)
	}
	return users
}

// audited returns what pinion audit lists about the objects of a kind whose names have a prefix, each as "USER ACTION".
func audited(t *testing.T, kind, prefix string, args ...string) (lines []string) {
	t.Helper()
	var entries []audit.Entry
	must(t, json.Unmarshal([]byte(pinion(t, append([]string{"audit", "-o", "json"}, args...)...).ok().stdout), &entries))
	for _, e := range entries {
		if e.Kind == kind && strings.HasPrefix(e.Name, prefix) {
			user, _, _ := strings.Cut(e.By, "@")
			if e.Unverified {
				user += "?"
			}
			lines = append(lines, strings.TrimSpace(user+" "+string(e.Action)))
		}
	}
	return lines
}

const forgedRecord = `[{"at":"2020-01-01T00:00:00.000000Z","action":"Approved","by":"cto"}]`

func TestTheRecordNamesEveryActorAndCannotBeForged(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	p := a.installed(steady)
	users := a.fleetAdmins("ada", "bob", "eve")
	ada, bob, eve, tenant := users[0], users[1], users[2], "tenant@"+a.name
	kubectl(t, "create", "rolebinding", a.name, "-n", steady, "--clusterrole=pinion:tenant", "--user="+tenant).ok()
	forgery := map[string]string{v1alpha1.RecordAnnotation: forgedRecord, v1alpha1.RequestedByAnnotation: "cto"}

	a.push("1.1.0", a.archive("1.1.0"))
	release := a.release("1.1.0")
	release.Annotations = maps.Clone(forgery)
	must(t, actAs(ada).Create(t.Context(), release))
	a.awaitRelease(release.Name, v1alpha1.ReasonResolved)

	rollout := a.rollout("1.1.0", v1alpha1.Wave{Name: "prod", Approval: v1alpha1.ApprovalManual})
	rollout.Annotations, rollout.Spec.Clusters = forgery, *waveOf("", steady).Clusters
	rollout.Spec.Override = &v1alpha1.RolloutOverride{Reason: "=CVE-1", Until: metav1.NewTime(time.Now().Add(time.Hour))}
	rollout.Spec.Targets[0].Values = p.draft("1.1.0", values(`{"greeting": "unlisted"}`)).Spec.Values
	must(t, actAs(ada).Create(t.Context(), rollout))
	awaitRollout(t, rollout, v1alpha1.RolloutRunning, v1alpha1.ReasonWaitingForApproval)
	pinion(t, "rollout", "pause", rollout.Name, "--as", eve).ok()
	pinion(t, "rollout", "approve", rollout.Name, "prod", "--as", bob).ok()
	pinion(t, "rollout", "resume", rollout.Name, "--as", ada).ok()
	awaitRollout(t, rollout, v1alpha1.RolloutFinished, v1alpha1.ReasonCompleted)
	pinion(t, "rollout", "status", rollout.Name).ok("Approved by "+bob, "wave prod", "Overrode by "+ada, "=CVE-1")
	pinion(t, "history", a.name, "--cluster", steady).ok("=CVE-1", "values.greeting")
	must(t, p.tryEdit(actAs(tenant), func(pin *v1alpha1.AddOnPin) { pin.Spec.Hold = &v1alpha1.Hold{Reason: "sale"} }))

	// No way of writing an object changes its record.
	for _, object := range []client.Object{release, rollout, p.get()} {
		record := func() string {
			must(t, hub().Get(t.Context(), client.ObjectKeyFromObject(object), object))
			return object.GetAnnotations()[v1alpha1.RecordAnnotation]
		}
		before, as := record(), actAs(eve)
		forge := fmt.Sprintf(`"annotations": {%q: %q}`, v1alpha1.RecordAnnotation, forgedRecord)
		must(t, as.Patch(t.Context(), object, merge(`{"metadata": {%s}}`, forge)))
		must(t, as.Patch(t.Context(), object, merge(`{"metadata": {"annotations": null}}`)))
		must(t, as.Status().Patch(t.Context(), object, merge(`{"metadata": {%s}}`, forge)))
		kind, err := as.GroupVersionKindFor(object)
		must(t, err)
		apply(t, fmt.Sprintf(`{"apiVersion": %q, "kind": %q, "metadata": {"name": %q, "namespace": %q, %s}}`, v1alpha1.GroupVersion, kind.Kind, object.GetName(), object.GetNamespace(), forge),
			"--server-side", "--force-conflicts", "--as", eve).ok()
		eventually(t, func() error {
			record()
			object.SetAnnotations(nil)
			return as.Update(t.Context(), object)
		})
		equal(t, "the record of the "+kind.Kind, record(), before)
	}
	refused(t, actAs(eve).Status().Patch(t.Context(), p.get(), merge(`{"status": {"history": null}}`)), "only the hub may write it")
	refused(t, actAs(eve).Status().Patch(t.Context(), rollout, merge(`{"status": {"requestedBy": "cto"}}`)), "only the hub may write them")
	refused(t, actAs(eve).Status().Patch(t.Context(), p.get(), merge(`{"status": {"lastGoodTarget": null}}`)), "only the hub may write it")
	refused(t, actAs(eve).Status().Patch(t.Context(), rollout, merge(`{"status": {"state": "Running"}}`)), "only the hub may write them")

	// Nor does deleting it.
	uid := p.get().UID
	pinion(t, "uninstall", a.name, "--cluster", steady, "--wait", "--as", bob).ok()
	p.gone()
	must(t, actAs(eve).Delete(t.Context(), rollout))
	must(t, actAs(eve).Delete(t.Context(), release, client.DryRunAll))
	kept := get[v1alpha1.AuditRecord](t, hub(), steady, string(uid))
	refused(t, actAs(eve).Delete(t.Context(), kept), "only the hub")
	refused(t, actAs(eve).Patch(t.Context(), kept, merge(`{"spec": {"acts": null}}`)), "only the hub")
	refused(t, actAs(eve).Patch(t.Context(), kept, merge(`{"metadata": {"labels": null}}`)), "only the hub")
	must(t, actAs(eve).Patch(t.Context(), kept, merge(`{"metadata": {"managedFields": [{}]}}`)))
	refused(t, actAs(eve).Create(t.Context(), &v1alpha1.AuditRecord{ObjectMeta: named(steady, a.name), Spec: kept.Spec}), "marked as restored")

	equal(t, "the release", audited(t, "AddOnRelease", release.Name), []string{"ada Published"})
	ofRollout := audited(t, "AddOnRollout", rollout.Name, a.name, "--since", "1h")
	slices.Sort(ofRollout[5:]) // its end is known only to the second
	equal(t, "the rollout", ofRollout, []string{"ada Created", "ada Overrode", "eve Paused", "bob Approved", "ada Resumed", "Finished", "eve Deleted"})
	ofPin := []string{"admin Waived", "admin Install", "AddOnRollout " + rollout.Name + " Upgrade", "tenant Held", "bob Deleted", "bob Uninstall"}
	equal(t, "the pin", audited(t, "AddOnPin", a.name), ofPin)
	equal(t, "the tenant's pin", audited(t, "AddOnPin", a.name, "--cluster", steady, "--as", tenant), ofPin)
	equal(t, "another cluster's pin", audited(t, "AddOnPin", a.name, "--cluster", remote), nil)
	pinion(t, "audit", "--as", tenant).fails("--cluster")
	pinion(t, "audit", "--cluster", steady, "--as", tenant).ok("you may not list rollouts")
	if csv := pinion(t, "audit", a.name, "-o", "csv").ok(",'=CVE-1,values.greeting").stdout; strings.Contains(csv, "unlisted") || strings.Contains(csv, ",cto,") {
		t.Errorf("the listing has a value or a forgery:\n%s", csv)
	}

	// What a restore brings rests on the word of whoever restores.
	back := p.draft("1.1.0", restored)
	back.Namespace = remote
	metav1.SetMetaDataAnnotation(&back.ObjectMeta, v1alpha1.RecordAnnotation, forgedRecord)
	must(t, actAs(eve).Create(t.Context(), back))
	a.on(remote).await("ordered", func(s status) bool { return len(s.History) > 0 })
	history := func(at time.Time) client.Patch {
		return merge(`{"status": {"history": [{"attempt": "a", "operation": "Install", "state": "Succeeded", "requestedBy": "cto", "orderedAt": %q}]}}`, at.UTC().Format(metav1.RFC3339Micro))
	}
	refused(t, actAs(eve).Status().Patch(t.Context(), back, history(time.Now().Add(time.Hour))), "only the hub may write it")
	must(t, actAs(eve).Status().Patch(t.Context(), back, history(time.Now().Add(-time.Hour))))
	says(t, strings.Join(audited(t, "AddOnPin", a.name, "--cluster", remote), ", "), "cto? Approved, cto? Install, eve Restored", "CutShort")
}

func TestAFreezeKeepsItsAuthorWhileTheHubIsDown(t *testing.T) {
	a := newAddOn(t)
	users := a.fleetAdmins("ada", "bob", "eve")
	ada, bob, eve := users[0], users[1], users[2]
	freeze := &v1alpha1.MaintenanceSchedule{ObjectMeta: named("", v1alpha1.FreezePrefix+remote)}
	t.Cleanup(func() { must(t, client.IgnoreNotFound(hub().Delete(context.Background(), freeze))) })
	earlier := len(audited(t, "MaintenanceSchedule", freeze.Name))
	author := func(value string) client.Patch {
		return merge(`{"metadata": {"annotations": {%q: %s}}}`, v1alpha1.EditedByAnnotation, value)
	}

	// Flux sees no drift in a schedule, and is its author.
	window := manifestOf("MaintenanceSchedule", "name: "+a.name, "addOns: [%s]", a.name)
	fluxAs(t, bob).applies(window)
	fluxAs(t, eve).seesNoDrift(window)
	awaitObject(t, hub(), v1alpha1.DefaultNamespace, string(get[v1alpha1.MaintenanceSchedule](t, hub(), "", a.name).UID), func(*v1alpha1.AuditRecord) error { return nil })

	must(t, fleet.Kill(sandbox.Hub))
	t.Cleanup(func() { must(t, fleet.StartProcess(context.Background(), sandbox.Hub)) })
	pinion(t, "freeze", remote, "--as", ada, "--wait-timeout", "200ms").fails("the freeze is saved")
	refused(t, actAs(eve).Patch(t.Context(), freeze, author(`"1 cto"`)), "can name only you")
	refused(t, actAs(eve).Patch(t.Context(), freeze, author(`"1 `+eve+`"`)), "can name only you")
	refused(t, actAs(eve).Patch(t.Context(), freeze, author("null")), "can name only you")
	forged := &v1alpha1.MaintenanceSchedule{ObjectMeta: metav1.ObjectMeta{Name: a.name + "-forged", Annotations: map[string]string{v1alpha1.EditedByAnnotation: "1 cto"}}}
	refused(t, actAs(eve).Create(t.Context(), forged, client.DryRunAll), "can name only you")
	equal(t, "the freeze", audited(t, "MaintenanceSchedule", freeze.Name)[earlier:], []string{"ada Froze"})
	kubectl(t, "delete", "maintenanceschedule", a.name, "--as", eve).ok()

	must(t, fleet.StartProcess(t.Context(), sandbox.Hub))
	listed := func(name string, from int, want ...string) {
		t.Helper()
		eventually(t, func() error {
			return differs("the record of "+name, audited(t, "MaintenanceSchedule", name)[from:], want)
		})
	}
	listed(a.name, 0, "bob Created", "Deleted")
	pinion(t, "freeze", remote, "--until", "48h", "--as", bob).ok()
	must(t, actAs(eve).Patch(t.Context(), freeze, author(`"2 cto"`)))
	pinion(t, "unfreeze", remote, "--as", eve).ok()
	listed(freeze.Name, earlier, "ada Froze", "bob Froze", "eve Unfroze")
}

func TestAProfilesRolloutLeadsToItsEditorAndRetentionSparesIt(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	a.publish("1.0.0")
	g, ada := newGroup(t, a, map[string]string{steady: "dev"}), a.fleetAdmins("ada")[0]
	profile := func(greeting string) string {
		return manifestOf("AddOnProfile", "name: "+a.name, `clusters: {labelSelector: {matchLabels: {%s: dev}}}, rollout: {},
  addOns: [{name: %[1]s, version: "1.0.0", waive: [WaitingForTurn], values: {greeting: %s}}]`, a.name, greeting)
	}
	apply(t, profile("hi")).ok()
	g.stands(1, v1alpha1.ReasonAllCurrent)
	fluxAs(t, ada).applies(profile("hey"))
	fluxAs(t, "").seesNoDrift(profile("hey"))
	equal(t, "what changed", a.on(steady).await("reconfigured", func(s status) bool { return len(s.History) == 2 && ended(s) }).History[0].Changed, []string{"profile.values.greeting"})
	pinion(t, "history", a.name, "--cluster", steady).ok(a.name + "@2")
	pinion(t, "audit", a.name).ok("addOns."+a.name+".values.greeting", "AddOnProfile "+a.name+", edited by "+ada)

	// Three rollouts are made to look old: the profile's, one that moved no pin, and a plan.
	rollouts := g.rollouts()
	needed := &rollouts[slices.IndexFunc(rollouts, func(r v1alpha1.AddOnRollout) bool { return r.Spec.Revision == 2 })]
	idle, plan := a.rollout("1.0.0"), a.rollout("1.0.0")
	plan.GenerateName, plan.Spec.DryRun = v1alpha1.PlanPrefix, true
	for _, r := range []*v1alpha1.AddOnRollout{idle, plan} {
		r.Spec.Clusters = *waveOf("", steady).Clusters
		must(t, hub().Create(t.Context(), r))
	}
	asHub := actAs("system:serviceaccount:" + v1alpha1.DefaultNamespace + ":pinion-hub")
	for i, r := range []*v1alpha1.AddOnRollout{needed, idle, plan} {
		awaitRollout(t, r, v1alpha1.RolloutFinished, v1alpha1.ReasonCompleted)
		age := []time.Duration{9601 * time.Hour, 9601 * time.Hour, time.Hour}[i]
		must(t, asHub.Status().Patch(t.Context(), r, merge(`{"status": {"finishedAt": %q}}`, time.Now().Add(-age).UTC().Format(time.RFC3339))))
	}
	awaitGone[v1alpha1.AddOnRollout](t, hub(), "", idle.Name)
	awaitGone[v1alpha1.AddOnRollout](t, hub(), "", plan.Name)
	pinion(t, "rollout", "undo", needed.Name, "--dry-run=server").ok()
	pinion(t, "audit", a.name).ok("retention has deleted AddOnRollouts")
}
