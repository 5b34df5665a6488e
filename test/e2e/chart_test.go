package e2e

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/pinion-fleet/pinion/internal/chart"
)

// recipe describes a chart. Without options it has a Deployment of one pod, whose
// image has the chart's version as its tag, and a ConfigMap of its values.
// Everything is named after the Helm release.
type recipe struct {
	kind, tag string
	gated     bool
	files     map[string]string
}

type chartOption func(*recipe)

// workload replaces the Deployment with a StatefulSet or a DaemonSet.
func workload(kind string) chartOption { return func(r *recipe) { r.kind = kind } }

// broken makes the workload's pods crash for ever.
func broken(r *recipe) { r.tag += "-broken" }

// gated keeps the workload's new pods from starting unless the gate is open.
func gated(r *recipe) { r.gated = true }

// file adds or replaces a file.
func file(path, content string) chartOption { return func(r *recipe) { r.files[path] = content } }

// hook adds a Job, named RELEASE-EVENT, that completes.
func hook(event string) chartOption { return hookJob(event, "ok", false) }

// gatedHook adds a Job that completes once the gate is open.
func gatedHook(event string) chartOption { return hookJob(event, "ok", true) }

// failingHook adds a Job that fails. After the apply, that is the quickest way to fail.
func failingHook(event string) chartOption { return hookJob(event, "broken", false) }

func hookJob(event, tag string, gated bool) chartOption {
	return file("templates/"+event+".yaml", fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-%[1]s
  annotations: {helm.sh/hook: %[1]s}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      nodeSelector: %[2]s
      containers: [{name: hook, image: "%[3]s"}]
`, event, nodeSelector(gated), image(tag)))
}

func image(tag string) string { return "registry.invalid/app:" + tag }

const gateLabel = "gate.e2e.invalid/"

func nodeSelector(gated bool) string {
	if gated {
		return `{"` + gateLabel + `{{ .Release.Name }}": open}`
	}
	return "{}"
}

const configTemplate = `
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  values: {{ toJson .Values | quote }}
`

func (r *recipe) workloadTemplate() string {
	replicas := "replicas: {{ .Values.replicas }}"
	if r.kind == "DaemonSet" {
		replicas = ""
	}
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: %s
metadata:
  name: {{ .Release.Name }}
spec:
  %s
  selector:
    matchLabels: {app: "{{ .Release.Name }}"}
  template:
    metadata:
      labels: {app: "{{ .Release.Name }}"}
    spec:
      nodeSelector: %s
      containers:
      - name: app
        image: "%s"
        env: [{name: GREETING, value: {{ quote .Values.greeting }}}]
`, r.kind, replicas, nodeSelector(r.gated), image(r.tag))
}

// chartDir writes a chart of the add-on, and returns its folder.
func (a *addOn) chartDir(version string, options ...chartOption) string {
	a.t.Helper()
	r := &recipe{kind: "Deployment", tag: version, files: map[string]string{
		"Chart.yaml":            fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %q\n", a.name, version),
		"values.yaml":           "greeting: hello\nreplicas: 1\n",
		"templates/config.yaml": configTemplate,
	}}
	for _, option := range options {
		option(r)
	}
	if _, replaced := r.files["templates/workload.yaml"]; !replaced {
		r.files["templates/workload.yaml"] = r.workloadTemplate()
	}
	dir := a.t.TempDir()
	for name, content := range r.files {
		path := filepath.Join(dir, name)
		must(a.t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(a.t, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

// archive returns a packed chart of the add-on.
func (a *addOn) archive(version string, options ...chartOption) []byte {
	a.t.Helper()
	packed, err := chart.Pack(a.chartDir(version, options...), chart.Options{})
	must(a.t, err)
	return packed.Archive
}
