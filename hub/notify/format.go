package notify

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/audit"
	"github.com/pinion-fleet/pinion/internal/message"
)

const (
	typePrefix = "io.open-cluster-management.lifecycle."

	// Slack takes 3,000 characters in a section, and escaping can make five of one.
	maxSlackLine = 580
)

// encode returns the body of the request for an event, and its media type.
func encode(e event, format v1alpha1.EventFormat) (body []byte, mediaType string, err error) {
	if format == v1alpha1.FormatSlack {
		body, err = json.Marshal(slackMessageOf(e))
		return body, cloudevents.ApplicationJSON, err
	}
	out := cloudevents.New()
	out.SetID(e.ID)
	out.SetType(typePrefix + strings.ToLower(string(e.Type)) + ".finished")
	api := "/apis/" + v1alpha1.GroupVersion.String()
	if a := e.Attempt; a != nil {
		out.SetSource(api + "/namespaces/" + a.managedCluster().Name + "/addonpins/" + a.AddOn)
		out.SetTime(e.At)
		out.SetSubject(a.managedCluster().Name + "/" + a.AddOn)
		err = out.SetData(cloudevents.ApplicationJSON, a)
	} else {
		out.SetSource(api + "/addonrollouts/" + e.Rollout.Rollout)
		out.SetTime(e.At.Truncate(time.Second))
		out.SetSubject(e.Rollout.Rollout)
		err = out.SetData(cloudevents.ApplicationJSON, e.Rollout)
	}
	if err != nil {
		return nil, "", err
	}
	body, err = json.Marshal(out)
	return body, cloudevents.ApplicationCloudEventsJSON, err
}

// headline says what happened. It holds only names and versions that the hub
// has checked, and no text from a person or a cluster.
func (e event) headline() string {
	ended := map[v1alpha1.EventOutcome]string{
		v1alpha1.EventSucceeded: "succeeded", v1alpha1.EventFailed: "failed", v1alpha1.EventSuperseded: "was superseded",
		v1alpha1.EventPartial: "succeeded in part", v1alpha1.EventAborted: "was aborted",
	}[e.result().Outcome]
	switch a := e.Attempt; {
	case a == nil && e.Rollout.Undo != "":
		return fmt.Sprintf("Undo rollout %s %s", e.Rollout.Rollout, ended)
	case a == nil:
		return fmt.Sprintf("Rollout %s %s", e.Rollout.Rollout, ended)
	case e.Type == v1alpha1.EventRecovery:
		return fmt.Sprintf("Automatic rollback of %s on %s %s", a.AddOn, a.managedCluster().Name, ended)
	case a.ToVersion == "":
		return fmt.Sprintf("%s of %s on %s %s", a.Operation, a.AddOn, a.managedCluster().Name, ended)
	default:
		return fmt.Sprintf("%s of %s to %s on %s %s", a.Operation, a.AddOn, a.ToVersion, a.managedCluster().Name, ended)
	}
}

// details gives the rest, a line at a time. Some lines may be empty.
func (e event) details() []string {
	r := e.result()
	var facts, failures, changed []string
	if a := e.Attempt; a != nil {
		changed = a.Changed
		if a.FromVersion != "" && a.ToVersion != "" {
			facts = append(facts, fmt.Sprintf("From %s to %s", a.FromVersion, a.ToVersion))
		}
		if a.Profile != nil {
			facts = append(facts, "With "+a.Profile.String())
		}
		if a.RecoveringTo != "" {
			facts = append(facts, fmt.Sprintf("Rolling back to %s", a.RecoveringTo))
		}
		if a.ManagementCluster != nil {
			facts = append(facts, join(" ", "Workload cluster", a.Cluster.Name, a.Cluster.Infrastructure.KubernetesVersion))
		}
		facts = append(facts, join(" ", a.Cluster.Infrastructure.Platform, a.Cluster.Infrastructure.Region))
	} else {
		var targets []string
		for _, target := range e.Rollout.Targets {
			targets = append(targets, target.summary())
		}
		if e.Rollout.Undo != "" {
			facts = append(facts, "Undoes rollout "+e.Rollout.Undo)
		}
		if e.Rollout.Profile != nil {
			facts = append(facts, "Brings "+e.Rollout.Profile.String())
		}
		n := e.Rollout.Clusters
		facts = append(facts, message.List(targets, 5),
			fmt.Sprintf("%s: %d succeeded, %d failed, %d left out", message.Count(n.Total, "cluster"), n.Succeeded, n.Failed, n.LeftOut))
		for _, note := range e.Rollout.Failed {
			failures = append(failures, join(": ", note.Cluster, cmp.Or(note.Message, string(note.Reason))))
		}
	}
	if r.StartedAt != nil && r.CompletedAt != nil {
		facts = append(facts, "Took "+max(r.CompletedAt.Sub(r.StartedAt.Time), 0).String())
	}
	if r.RequestedBy != "" {
		facts = append(facts, "Requested by "+r.RequestedBy)
	}
	lines := append([]string{join(" · ", facts...)}, audit.Circumstances(changed, r.Override)...)
	if r.Message != "" {
		lines = append(lines, join(": ", string(r.Reason), r.Message))
	}
	return append(lines, failures...)
}

func (t targetData) summary() string {
	text := join(" ", t.AddOn, string(t.ToVersion))
	switch paths := slices.Concat(t.Set, t.Unset); {
	case t.Uninstall:
		return "Uninstall of " + text
	case len(paths) > 0:
		return fmt.Sprintf("%s (values: %s)", text, message.List(paths, 3))
	default:
		return text
	}
}

// join joins the parts that are not empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

// slackMessage is the body for an incoming webhook. Text is what a notification
// shows, and all that a service without blocks does.
type slackMessage struct {
	Text     string       `json:"text"`
	Markdown bool         `json:"mrkdwn"`
	Blocks   []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji bool   `json:"emoji"`
}

var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackMessageOf puts whatever others wrote in plain-text blocks alone.
func slackMessageOf(e event) slackMessage {
	symbol := cmp.Or(map[v1alpha1.EventOutcome]string{v1alpha1.EventSucceeded: "✅", v1alpha1.EventFailed: "❌"}[e.result().Outcome], "⚠️")
	headline := symbol + " " + e.headline()
	m := slackMessage{Text: slackEscaper.Replace(headline)}
	for _, line := range append([]string{headline}, e.details()...) {
		line = slackEscaper.Replace(message.Truncate(line, maxSlackLine))
		if line != "" {
			m.Blocks = append(m.Blocks, slackBlock{Type: "section", Text: slackText{Type: "plain_text", Text: line}})
		}
	}
	return m
}
