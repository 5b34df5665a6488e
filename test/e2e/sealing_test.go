package e2e

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/keyring"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

func (a *addOn) copyName(suffix string) string { return v1alpha1.CopyPrefix + a.name + "-" + suffix }

// copySecret stores values as a profile's controller would.
func (a *addOn) copySecret(suffix, content string) {
	a.t.Helper()
	must(a.t, hub().Create(a.t.Context(), &corev1.Secret{
		ObjectMeta: named(v1alpha1.DefaultNamespace, a.copyName(suffix)), Immutable: new(true), StringData: map[string]string{v1alpha1.CopyKey: content},
	}))
}

// withCopies gives a pin what a revision of a profile with those copies would.
func withCopies(revision int64, copies ...string) pinOption {
	return func(p *v1alpha1.AddOnPin) {
		digest := v1alpha1.SettingsDigest(fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(copies, " ")))))
		p.Spec.Profile = &v1alpha1.PinProfile{Name: p.Name, Revision: revision, Version: "1.0.0", Digest: digest}
		p.Spec.Offer = &v1alpha1.ProfileOffer{Profile: p.Name, Revision: revision, Version: "1.0.0", Digest: digest}
		for _, name := range copies {
			from := v1alpha1.ValuesReference{SecretReference: v1alpha1.SecretReference{Name: "token"}}
			p.Spec.Profile.Secrets = append(p.Spec.Profile.Secrets, v1alpha1.CopiedSecret{ValuesReference: from, Copy: name})
		}
	}
}

func (p pin) orderNow() *v1alpha1.AddOnOrder {
	p.t.Helper()
	return get[v1alpha1.AddOnOrder](p.t, hub(), p.cluster, p.name)
}

// actAs returns a client of the hub with another identity.
func actAs(user string, groups ...string) client.Client {
	config := rest.CopyConfig(fleet.Config(sandbox.Hub))
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	return newClient(config)
}

// grantRules gives a user rights in one namespace of the hub, or everywhere if that is empty.
func grantRules(t *testing.T, user, namespace string, rules ...rbacv1.PolicyRule) {
	t.Helper()
	role := &rbacv1.ClusterRole{ObjectMeta: named("", strings.ToLower(rand.Text())), Rules: rules}
	ref, subjects := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role.Name}, []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}}
	var binding client.Object = &rbacv1.ClusterRoleBinding{ObjectMeta: named("", role.Name), RoleRef: ref, Subjects: subjects}
	if namespace != "" {
		binding = &rbacv1.RoleBinding{ObjectMeta: named(namespace, role.Name), RoleRef: ref, Subjects: subjects}
	}
	must(t, hub().Create(t.Context(), role))
	must(t, hub().Create(t.Context(), binding))
}

func allow(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

func TestSecretsFromTheHub(t *testing.T) {
	t.Parallel()
	p, first, second := newAddOn(t).on(steady), rand.Text(), rand.Text()
	p.publish("1.0.0")
	p.publish("1.1.0", file("templates/check.yaml", `{{ fail (printf "weak token %s" .Values.greeting) }}`))
	p.publish("1.2.0", file("templates/extra.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}, data: {url: "/{{ .Values.greeting }}"} }`))

	// The hub sends nothing but its copies, and says what it lacks.
	other := p.secret(hub(), map[string]string{v1alpha1.CopyKey: "greeting: " + first})
	p.secret(spoke(steady), map[string]string{"values.yaml": "d: cluster"})
	p.create("1.0.0", values(`{"c": "pin", "d": "pin"}`), ownSecret, withCopies(1, other.Name)).waits(v1alpha1.ReasonSecretUnusable, "is not a copy")
	p.copySecret("a", "{greeting: "+first+", b: first, c: first}")
	p.edit(withCopies(2, p.copyName("a"), p.copyName("b"))).waits(v1alpha1.ReasonSecretUnusable, p.copyName("b"), "does not exist")
	p.copySecret("b", "b: second")
	p.succeeds(v1alpha1.OperationInstall)
	equal(t, "values", p.appliedValues(), `{"b":"second","c":"pin","d":"cluster","greeting":"`+first+`","replicas":1}`)
	equal(t, "the protocol, which an older agent refuses", p.orderNow().Spec.Protocol, v1alpha1.ProfileProtocol)

	// A rotation is a step, and a rollback gets the old Secret.
	p.copySecret("c", "greeting: "+second)
	p.edit(withCopies(3, p.copyName("c"))).succeeds(v1alpha1.OperationReconfigure)
	says(t, p.appliedValues(), second)
	pinion(t, "rollback", p.name, "--cluster", steady, "--wait").ok("revision 2")
	says(t, p.appliedValues(), first)

	// Neither an error nor a plan quotes it.
	plan := pinion(t, "plan", p.name+"@1.2.0", "--cluster", steady).ok("ConfigMap " + p.name + "/extra")
	equal(t, "the plan shows the secret", strings.Contains(plan.stdout, first), false)
	p.edit(desired("1.1.0")).fails(v1alpha1.ReasonRenderFailed, "weak token [redacted]")
	record := get[corev1.Secret](t, spoke(steady), v1alpha1.DefaultNamespace, "pinion-record."+p.name)
	equal(t, "the record has the secret", strings.Contains(string(record.Data["record.json"]), first), false)
	p.keptSecret(first)
	p.keptSecret(second)

	// A hub that is rebuilt makes a new pin, and a new copy of the same content.
	untouched := p.mark()
	p.delete().gone()
	p.copySecret("d", "{greeting: "+first+", b: second}")
	p.create("1.0.0", values(`{"c": "pin", "d": "pin"}`), ownSecret, withCopies(1, p.copyName("d"))).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonUpToDate)
	untouched()
}

func TestAProfileRotatesItsSecret(t *testing.T) {
	a, first, second := newAddOn(t), rand.Text(), rand.Text()
	with, without := a.on(steady), a.on(remote)
	a.publish("1.0.0")
	secret := a.secret(hub(), map[string]string{"values.yaml": "greeting: " + first})
	apply(t, fmt.Sprintf(`
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnProfile
metadata: {name: %[1]s}
spec:
  clusters: {matchers: [{value: %[2]s}, {value: %[3]s}]}
  addOns:
  - name: %[1]s
    version: 1.0.0
    overrides: [{name: one, clusters: {matchers: [{value: %[2]s}]}, secrets: [{name: %[1]s}]}]
  rollout: {}
`, a.name, steady, remote)).ok()
	t.Cleanup(func() {
		must(t, hub().Delete(context.Background(), &v1alpha1.AddOnProfile{ObjectMeta: named("", a.name)}))
	})
	for _, p := range []pin{with, without} {
		awaitObject(t, hub(), p.cluster, p.name, func(*v1alpha1.AddOnPin) error { return nil })
		p.succeeds(v1alpha1.OperationInstall)
	}
	says(t, with.appliedValues(), first)
	equal(t, "the Secrets of the other cluster", without.orderNow().Spec.Secrets, nil)

	untouched := without.mark()
	must(t, hub().Patch(t.Context(), secret, merge(`{"stringData": {"values.yaml": "greeting: %s"}}`, second)))
	with.await("reconfigured", func(s status) bool { return s.Operation == v1alpha1.OperationReconfigure })
	with.succeeds(v1alpha1.OperationReconfigure)
	says(t, with.appliedValues(), second)
	awaitObject(t, hub(), "", a.name, func(p *v1alpha1.AddOnProfile) error {
		return differs("the revision and its current clusters", []int64{p.Status.Revision, int64(p.Status.Clusters.Current)}, []int64{2, 2})
	})
	untouched()

	pinion(t, "rollback", a.name, "--cluster", steady, "--wait").ok("revision 1")
	says(t, with.appliedValues(), first)
	visible := kubectl(t, "get", "pinion", "--all-namespaces", "-o", "json").ok().stdout +
		kubectl(t, "get", "controllerrevisions", "-n", v1alpha1.DefaultNamespace, "-o", "json").ok().stdout
	for _, text := range []string{first, second} {
		equal(t, "one of Pinion's objects has the secret", strings.Contains(visible, text), false)
		with.keptSecret(text)
	}
}

func TestSealedSecretsOutlastOutagesAndLostKeys(t *testing.T) {
	p, token := newAddOn(t).on(remote), rand.Text()
	p.publish("1.0.0")
	p.copySecret("a", "greeting: "+token)
	p.create("1.0.0", withCopies(1, p.copyName("a"))).succeeds(v1alpha1.OperationInstall)
	key := &corev1.Secret{ObjectMeta: named(v1alpha1.DefaultNamespace, keyring.SecretName)}
	t.Cleanup(func() {
		must(t, fleet.Mend(remote))
		must(t, fleet.StartProcess(context.Background(), remote))
	})

	// A step resumes without the hub.
	p.publish("1.1.0", gated)
	p.edit(desired("1.1.0")).works(v1alpha1.ReasonWaitingForWorkloads)
	must(t, fleet.Cut(remote))
	must(t, fleet.Kill(remote))
	must(t, fleet.StartProcess(t.Context(), remote))
	p.openGate()
	eventually(t, func() error {
		record := get[corev1.Secret](t, spoke(remote), v1alpha1.DefaultNamespace, "pinion-record."+p.name)
		return differs("the record has a step", strings.Contains(string(record.Data["record.json"]), `"step":`), false)
	})
	p.runs("1.1.0")
	must(t, fleet.Mend(remote))
	p.succeeds(v1alpha1.OperationUpgrade)

	// The key is lost in the middle of a step, and a check order is sealed to the old one.
	p.closeGate()
	p.publish("1.2.0", gated)
	p.edit(desired("1.2.0")).works(v1alpha1.ReasonWaitingForWorkloads)
	stale := p.orderNow().Spec.Secrets
	must(t, fleet.Kill(remote))
	must(t, spoke(remote).Delete(t.Context(), key))
	must(t, fleet.StartProcess(t.Context(), remote))
	p.openGate()
	p.succeeds(v1alpha1.OperationUpgrade)
	says(t, p.appliedValues(), token)
	checked := p.check(p.publish("1.3.0"), func(o *v1alpha1.AddOnOrderSpec) { o.Secrets = stale })
	equal(t, "blocking findings", checked.Status.Checked.Blocking, 0)

	// It is damaged under a running agent.
	untouched, before := p.mark(), p.orderNow().Spec.Secrets[0].Sealed.Recipient
	must(t, spoke(remote).Patch(t.Context(), key, merge(`{"stringData": {"key.txt": "damaged"}}`)))
	settled := awaitObject(t, hub(), remote, p.name, func(o *v1alpha1.AddOnOrder) error {
		return differs("sealed again and reported on", o.Spec.Secrets[0].Sealed.Recipient != before && o.Status.ObservedGeneration == o.Generation, true)
	})

	// A hub that restarts seals nothing again.
	must(t, fleet.Kill(sandbox.Hub))
	must(t, fleet.StartProcess(t.Context(), sandbox.Hub))
	p.edit(timeout(7 * shortTimeout)).succeeds(v1alpha1.OperationUpgrade)
	heartbeats(t, remote, 1)
	equal(t, "the order's generation", p.orderNow().Generation, settled.Generation)
	untouched()
	p.keptSecret(token)
}

func TestADistributedPullSecret(t *testing.T) {
	t.Parallel()
	p, first, second := newAddOn(t).on(steady), rand.Text(), rand.Text()
	files, index := map[string][]byte{}, "apiVersion: v1\nentries:\n  "+p.name+":\n"
	for _, version := range []string{"1.0.0", "1.1.0"} {
		files["/"+version+".tgz"] = p.archive(version)
		index += fmt.Sprintf("  - {name: %s, version: %s, urls: [%[2]s.tgz]}\n", p.name, version)
	}
	files["/index.yaml"] = []byte(index)
	var password atomic.Value
	password.Store(first)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password.Load() {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = w.Write(files[r.URL.Path]) // the client reports what is lost
	}))
	t.Cleanup(server.Close)
	secret := p.secret(hub(), map[string]string{"username": "puller", "password": first})
	offer := func(version string, distribute bool) *v1alpha1.AddOnRelease {
		release := p.release(version)
		ref := &v1alpha1.PullSecretReference{SecretReference: v1alpha1.SecretReference{Name: secret.Name}, Distribute: distribute}
		release.Spec.Helm.ChartSource = v1alpha1.ChartSource{Repository: server.URL, Chart: p.name, SecretRef: ref}
		must(t, hub().Create(t.Context(), release))
		return p.awaitRelease(release.Name, v1alpha1.ReasonResolved)
	}
	const distribute = `{"spec": {"helm": {"secretRef": {"distribute": %t}}}}`

	release, next := offer("1.0.0", false), offer("1.1.0", true)
	p.create("1.0.0").waits(v1alpha1.ReasonRegistryDenied, "does not exist on the cluster")
	refused(t, hub().Patch(t.Context(), release, merge(`{"spec": {"helm": {"secretRef": {"name": "other"}}}}`)), "immutable")
	must(t, hub().Patch(t.Context(), release, merge(distribute, true)))
	p.succeeds(v1alpha1.OperationInstall)
	untouched, before := p.mark(), p.orderNow().Spec
	equal(t, "the protocol, which an older agent refuses", before.Protocol, v1alpha1.ProfileProtocol)

	password.Store(second)
	must(t, hub().Patch(t.Context(), secret, merge(`{"stringData": {"password": %q}}`, second)))
	rotated := awaitObject(t, hub(), steady, p.name, func(o *v1alpha1.AddOnOrder) error {
		return differs("rotated and reported on", o.Spec.PullSecret.Source != before.PullSecret.Source && o.Status.ObservedGeneration == o.Generation, true)
	})
	equal(t, "the attempt", rotated.Spec.Attempt, before.Attempt)
	pinion(t, "plan", p.name+"@1.1.0", "--cluster", steady).ok(image("1.1.0"))
	untouched()
	p.edit(desired("1.1.0")).succeeds(v1alpha1.OperationUpgrade)

	must(t, hub().Patch(t.Context(), next, merge(distribute, false)))
	awaitObject(t, hub(), steady, p.name, func(o *v1alpha1.AddOnOrder) error { return differs("the pull Secret", o.Spec.PullSecret, nil) })
	p.keptSecret(first)
	p.keptSecret(second)

	other := newAddOn(t)
	publish := []string{"publish", other.chartDir("1.0.0"), "--to", fleet.Registry()}
	pinion(t, append(publish, "--distribute-secret")...).fails("name one with --secret")
	pinion(t, append(publish, "--secret", secret.Name)...).ok("Published")
	pinion(t, append(publish, "--distribute-secret")...).ok("set helm.secretRef.distribute to true")
	pinion(t, publish...).ok("nothing changed")
}

func TestOnlyProfilesGiveAPinSecrets(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0")
	p.copySecret("a", "greeting: first")
	p.copySecret("b", "greeting: second")
	tenant, owner := "tenant-of-"+p.name, "owner-of-"+p.name
	grantRules(t, tenant, steady, allow(v1alpha1.GroupName, "addonpins", "get", "list", "watch", "patch"))
	grantRules(t, owner, steady, allow(v1alpha1.GroupName, "addonpins", "*"), allow(coordinationv1.GroupName, "leases", "*"))
	rollback := func(user string) result { return pinion(t, "rollback", p.name, "--cluster", steady, "--as", user) }
	eventually(t, func() error { return p.tryEdit(actAs(owner), holdOnFailure) })

	for _, options := range [][]pinOption{{withCopies(1, p.copyName("a"))}, {withCopies(1, p.copyName("a")), restored}} {
		refused(t, p.tryEdit(actAs(owner), options...), "spec.profile and spec.offer", "update addonprofiles")
		refused(t, actAs(owner).Create(t.Context(), p.draft("1.0.0", options...)), "update addonprofiles")
	}
	lease := &coordinationv1.Lease{ObjectMeta: named(steady, v1alpha1.AgentName)}
	refused(t, actAs(owner).Patch(t.Context(), lease, merge(`{"metadata": {"annotations": {%q: "age1"}}}`, v1alpha1.RecipientAnnotation)), "only the cluster's agent")

	// A rollback may take a pin to before its profile.
	p.edit(withCopies(1, p.copyName("a"))).succeeds(v1alpha1.OperationReconfigure)
	rollback(tenant).fails(`"configure"`)
	rollback(owner).ok("before the profile")
	p.succeeds(v1alpha1.OperationReconfigure)
	says(t, p.appliedValues(), "hello")

	// A file that knows nothing of the profile changes nothing.
	p.edit(withCopies(2, p.copyName("b"))).succeeds(v1alpha1.OperationReconfigure)
	before, file := p.get(), p.draft("1.0.0", holdOnFailure)
	file.ResourceVersion = before.ResourceVersion
	must(t, actAs(owner).Update(t.Context(), file))
	equal(t, "the generation", file.Generation, before.Generation)

	// A tenant takes back a profile's change of version.
	p.edit(desired("1.1.0"), withCopies(3, p.copyName("b")), func(p *v1alpha1.AddOnPin) { p.Spec.Profile.Version = "1.1.0" }).succeeds(v1alpha1.OperationUpgrade)
	rollback(tenant).ok("back to 1.0.0")
	p.succeeds(v1alpha1.OperationRollback)
	says(t, p.appliedValues(), "second")

	leave := []string{"annotate", "addonpin", p.name, "-n", steady, v1alpha1.LeaveProfileAnnotation + "=true", "--as"}
	kubectl(t, append(leave, tenant)...).fails(`"configure"`)
	kubectl(t, append(leave, owner)...).ok()
	p.succeeds(v1alpha1.OperationReconfigure)
	left := p.get()
	equal(t, "what is left of the profile", []bool{left.Spec.Profile != nil, left.Spec.Offer != nil, left.Annotations[v1alpha1.LeaveProfileAnnotation] != ""}, []bool{false, false, false})
}

func TestAClusterCannotChangeItsOwnLabels(t *testing.T) {
	t.Parallel()
	// Each write is a dry run, which admission judges alike, so no other test sees a change.
	const name = steady
	write := allow(clusterv1.GroupName, "managedclusters", "get", "update")
	register := allow("certificates.k8s.io", "certificatesigningrequests", "create")
	accept := allow("register.open-cluster-management.io", "managedclusters/accept", "update")
	for user, tc := range map[string]struct {
		group    string
		rules    []rbacv1.PolicyRule
		mayLabel bool
	}{
		"system:open-cluster-management:" + name + ":agent": {group: "system:open-cluster-management:" + name, rules: []rbacv1.PolicyRule{register}},
		"an-add-on":         {group: "system:open-cluster-management:cluster:" + name + ":addon:other"},
		"klusterlet-on-eks": {group: "open-cluster-management:" + name},
		"system:serviceaccount:" + name + ":other-agent": {group: "system:serviceaccounts:" + name},
		"system:serviceaccount:ocm-hub:grpc-server-sa":   {group: "system:serviceaccounts:ocm-hub", rules: []rbacv1.PolicyRule{register}},
		"system:bootstrap:abcdef":                        {group: "system:bootstrappers:managedcluster", rules: []rbacv1.PolicyRule{register}},
		"system:serviceaccount:ocm-hub:registration-sa":  {group: "system:serviceaccounts:ocm-hub", rules: []rbacv1.PolicyRule{register, accept}, mayLabel: true},
		"a-person": {group: "platform", mayLabel: true},
	} {
		grantRules(t, user, "", slices.Concat(tc.rules, []rbacv1.PolicyRule{write, allow(clusterv1.GroupName, "managedclusters/status", "update")})...)
		as := actAs(user, tc.group)
		edited := func(change func(*clusterv1.ManagedCluster)) *clusterv1.ManagedCluster {
			cluster := get[clusterv1.ManagedCluster](t, hub(), "", name)
			change(cluster)
			return cluster
		}
		// This is all that a klusterlet updates, with the label that OCM's webhook adds.
		eventually(t, func() error {
			return as.Update(t.Context(), edited(func(c *clusterv1.ManagedCluster) {
				c.Annotations = map[string]string{"agent.open-cluster-management.io/note": "x"}
				c.Spec.ManagedClusterClientConfigs = append(c.Spec.ManagedClusterClientConfigs, clusterv1.ClientConfig{URL: "https://edge.invalid"})
				c.Labels["cluster.open-cluster-management.io/clusterset"] = "default"
			}), client.DryRunAll)
		})
		for what, change := range map[string]func(*clusterv1.ManagedCluster){
			"adds":    func(c *clusterv1.ManagedCluster) { c.Labels["vault"] = "open" },
			"changes": func(c *clusterv1.ManagedCluster) { c.Labels[clusterv1.ClusterNameLabelKey] = "other" },
			"removes": func(c *clusterv1.ManagedCluster) { c.Labels, c.Spec.HubAcceptsClient = nil, false },
		} {
			eventually(t, func() error {
				err := as.Update(t.Context(), edited(change), client.DryRunAll)
				if tc.mayLabel {
					return err
				}
				return lacks(fmt.Sprint(user, " ", what, " a label: ", err), "labels decide which Secrets")
			})
		}
		eventually(t, func() error {
			cluster := edited(func(c *clusterv1.ManagedCluster) { c.Labels["vault"] = "open" })
			if err := as.Status().Update(t.Context(), cluster, client.DryRunAll); err != nil {
				return err
			}
			return differs("the label that a write of the status brought", cluster.Labels["vault"], "")
		})
	}
}
