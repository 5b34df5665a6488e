package agent

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/preflight"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/agent/redact"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/values"
)

// This file decides what is secret: every value that the hub did not send in the clear, and
// the content of the Secrets that the release has or looks up. The agent learns them
// wherever it reads them, and they are taken out of each report, the record and the log.

// minSecretData is the length from which a field of a Secret is looked for in
// messages. Charts also keep user names and ports there.
const minSecretData = 8

// hubValues returns the values that the hub sent with an order, but for the sealed ones.
func hubValues(order *v1alpha1.AddOnOrderSpec) values.Values {
	if order.Site().Delivery != v1alpha1.DeliveryHelm {
		return nil
	}
	sent, _ := values.FromRaw(order.Helm.Values) // values that cannot be read then count as secret
	return sent
}

// secretPaths returns where an installed revision has values that the hub did
// not send. For a revision that the record does not know, that is wherever its values differ from those of the present
// order.
func (a *addOn) secretPaths(r record.Record, installed *delivery.Installed) []string {
	if paths, known := r.SecretPaths[hashOf(installed.Values)]; known {
		return paths
	}
	var sent values.Values
	if order := a.order(); order != nil {
		sent = hubValues(&order.Spec)
	}
	return values.Differing(installed.Values, sent)
}

func (a *addOn) learnOrder(order *v1alpha1.AddOnOrderSpec, complete values.Values) {
	at := order.Site().Location
	a.secrets.AllowNames(at.Namespace, at.ReleaseName, string(order.Version), string(order.From))
	a.secrets.Allow(hubValues(order).Scalars()...)
	a.secrets.Hide(complete.Scalars()...)
}

func (a *addOn) learnInstalled(r record.Record, installed *delivery.Installed) {
	a.secrets.AllowNames(r.Site.Location.Namespace, r.Site.Location.ReleaseName, string(installed.Version))
	secret, _ := values.Split(installed.Values, a.secretPaths(r, installed))
	a.secrets.Hide(secret.Scalars()...)
	var objects []*unstructured.Unstructured
	for document := range strings.SplitSeq(installed.Manifest, "\n---") {
		if !strings.Contains(document, "Secret") {
			continue
		}
		for o, err := range kubeobj.ObjectsIn(document) {
			if err == nil {
				objects = append(objects, o)
			}
		}
	}
	a.learnSecrets(objects, sortedNames(installed.Objects))
}

func (a *addOn) learnRendered(objects []*unstructured.Unstructured) {
	named := make([]string, len(objects))
	for i, o := range objects {
		named[i] = kubeobj.RefOf(o).String()
	}
	a.learnSecrets(objects, named)
}

// learnDerived hides what templates have made of secrets, such as a hash. Either of plan and failure may be nil.
func (a *addOn) learnDerived(plan *delivery.Plan, failure *delivery.Failure, twins delivery.Twins) {
	if failure != nil {
		a.secrets.Hide(redact.Derived(failure.Message, twins.NextError)...)
	}
	if plan != nil {
		for text, twin := range preflight.Twinned(plan.Objects(), twins.Next) {
			a.secrets.Hide(redact.Derived(text, twin)...)
		}
	}
}

func (a *addOn) learnLookedUp(secret *unstructured.Unstructured) {
	a.learnSecrets([]*unstructured.Unstructured{secret}, nil)
}

// learnSecrets hides the content of the Secrets among some objects, except for
// what is part of a name, as a host's is.
func (a *addOn) learnSecrets(objects []*unstructured.Unstructured, names []string) {
	for _, o := range objects {
		if !kubeobj.RefOf(o).IsSecret() {
			continue
		}
		for _, text := range kubeobj.SecretData(o) {
			if len(text) >= minSecretData && !slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, text) }) {
				a.secrets.Hide(text)
			}
		}
	}
}

// redactStatus takes the secrets out of each text of a report. Findings and
// changes have been through summarizeFindings and preflight.Changes, which shorten them.
func redactStatus(status *v1alpha1.AddOnOrderStatus, secrets *redact.Set) {
	redactAttempts(status.Attempts, secrets)
	redactMessage(&status.Drift, secrets)
	if status.Waiting != nil {
		redactMessage(&status.Waiting.Message, secrets)
	}
	if status.Health != nil {
		redactMessage(&status.Health.Message, secrets)
	}
	if status.WorkloadCluster != nil {
		redactWorkloadCluster(status.WorkloadCluster, secrets)
	}
	if status.Kept != nil {
		for i, name := range status.Kept.Objects {
			status.Kept.Objects[i] = message.Truncate(secrets.Text(name), maxKeptName)
		}
	}
}

// redactWorkloadCluster also shortens each text to what the API allows.
func redactWorkloadCluster(cluster *v1alpha1.WorkloadCluster, secrets *redact.Set) {
	texts := []*string{&cluster.Namespace, &cluster.Name, &cluster.ID, &cluster.Platform, &cluster.Region, &cluster.KubernetesVersion}
	for i := range cluster.Conditions {
		c := &cluster.Conditions[i]
		texts, c.Message = append(texts, &c.Type, &c.Reason), message.Truncate(secrets.Text(c.Message), v1alpha1.MaxWorkloadMessage)
	}
	for _, text := range texts {
		*text = message.Truncate(secrets.Text(*text), v1alpha1.MaxWorkloadText)
	}
}

func redactAttempts(attempts []v1alpha1.Attempt, secrets *redact.Set) {
	for i := range attempts {
		redactMessage(&attempts[i].Message, secrets)
		if attempts[i].Recovery != nil {
			redactMessage(&attempts[i].Recovery.Message, secrets)
		}
	}
}

func redactMessage(text *string, secrets *redact.Set) { *text = message.Cap(secrets.Text(*text)) }

// withoutSecretImages returns an installation's contents, or nil, but for the images that have a secret in their names.
func withoutSecretImages(installed *delivery.Installed, secrets *redact.Set) *v1alpha1.Contents {
	if installed == nil || installed.Contents == nil {
		return nil
	}
	c := installed.Contents.DeepCopy()
	c.Images = slices.DeleteFunc(c.Images, func(image string) bool { return secrets.Text(image) != image })
	if len(c.Images) < len(installed.Contents.Images) {
		c.Incomplete = "a name has a value from a Secret in it"
	}
	return c
}
