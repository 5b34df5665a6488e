package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/internal/promtest"
)

const monitoringFolder = "../../deploy/monitoring/"

// scraperToken returns the token of a new ServiceAccount, which has the given cluster roles.
func scraperToken(t *testing.T, roles ...string) string {
	t.Helper()
	account := &corev1.ServiceAccount{ObjectMeta: named(v1alpha1.DefaultNamespace, fmt.Sprint("scraper-", addOnCount.Add(1)))}
	must(t, hub().Create(t.Context(), account))
	for _, role := range roles {
		must(t, hub().Create(t.Context(), &rbacv1.ClusterRoleBinding{
			ObjectMeta: named("", account.Name+":"+role),
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
		}))
	}
	var request authenticationv1.TokenRequest
	must(t, hub().SubResource("token").Create(t.Context(), account, &request))
	return request.Status.Token
}

func TestMetricsNeedTheirRole(t *testing.T) {
	t.Parallel()
	for want, token := range map[int]string{
		http.StatusUnauthorized: "",
		http.StatusForbidden:    scraperToken(t),
		http.StatusOK:           scraperToken(t, "pinion:metrics-reader"),
	} {
		scraper, err := rest.HTTPClientFor(&rest.Config{BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: fleet.CA()}})
		must(t, err)
		eventually(t, func() error {
			response, err := scraper.Get(fleet.MetricsURL())
			must(t, err)
			must(t, response.Body.Close())
			return differs("the status", response.StatusCode, want)
		})
	}
}

func TestPrometheusAnswersEveryShippedQuery(t *testing.T) {
	t.Parallel()
	prom := startPrometheus(t)

	// One of everything: a wait of each kind that alerts, a halted rollout, and a step.
	lonely, needy := newAddOn(t).on(steady), newAddOn(t).on(steady)
	lonely.publish("1.0.0")
	lonely.create("1.0.0", ownSecret)
	needy.rule(needy.publish("1.0.0"), `{"requires": [{"addOn": "absent"}]}`)
	needy.create("1.0.0")
	stranded := newAddOn(t).on(steady)
	stranded.publish("1.0.0")
	stranded.create("1.0.0", func(pin *v1alpha1.AddOnPin) {
		metav1.SetMetaDataAnnotation(&pin.ObjectMeta, v1alpha1.ClaimAnnotation,
			fmt.Sprintf(`{"rollout": "gone", "uid": "gone", "to": "1.0.0", "stage": %q, "at": %q}`, v1alpha1.ClaimWithdrawn, time.Now().Format(time.RFC3339)))
	})
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0", failingHook("post-upgrade"))
	p.publish("1.2.0", gated)
	failures := fmt.Sprintf(`pinion_operations_total{addon=%q,operation="Upgrade",outcome="Failed"}`, p.name)
	prom.await(0, "%s", failures)

	rollout := p.rollout("1.1.0")
	rollout.Spec.Clusters = *waveOf("", steady).Clusters
	must(t, hub().Create(t.Context(), rollout))
	awaitRollout(t, rollout, v1alpha1.RolloutFinished, v1alpha1.ReasonTooManyFailures)
	prom.await(1, `pinion_clusters{addon=%q,version="1.0.0",state="Failed"}`, p.name)
	prom.await(1, `increase(%s[1h]) > bool 0`, failures)
	prom.await(1, `pinion_recoveries_total{addon=%q,outcome="Succeeded"}`, p.name)
	prom.await(1, `pinion_rollout_clusters{rollout=%q,state="Failed"}`, rollout.Name)
	prom.await(1, `ALERTS{alertname="PinionPinFailed",alertstate="firing",addon=%q}`, p.name)
	prom.await(1, `ALERTS{alertname="PinionRolloutHalted",alertstate="firing",rollout=%q}`, rollout.Name)
	prom.await(1, `pinion_pins_waiting{addon=%q,reason="ValuesUnavailable",waits_for="person"}`, lonely.name)
	prom.await(1, `pinion_pins_waiting{addon=%q,reason="RequirementNotMet",waits_for="person"}`, needy.name)
	prom.await(1, `pinion_pins_waiting{addon=%q,reason="WaitingForRollout"}`, stranded.name)

	p.edit(desired("1.2.0"), timeout(time.Hour)).works(v1alpha1.ReasonWaitingForWorkloads)
	prom.await(1, `ALERTS{alertname="PinionStepInProgress",alertstate="firing",cluster=%q,addon=%q}`, steady, p.name)
	p.openGate()
	prom.await(1, `pinion_operation_duration_seconds_count{addon=%q,operation="Upgrade"}`, p.name)
	prom.await(1, `absent(pinion_step_deadline_timestamp_seconds{addon=%q})`, p.name)
	prom.await(1, "%s", failures)

	// A profile that lacks its Secret, and then one whose rollout waits for an approval.
	member := newAddOn(t)
	member.publish("1.0.0")
	g := newGroup(t, member, map[string]string{steady: "dev"})
	g.write(fmt.Sprintf(`name: %s, version: "1.0.0", secrets: [{name: absent, key: values.yaml}]`, member.name))
	prom.await(1, `ALERTS{alertname="PinionProfileUnusable",profile=%q,reason="SecretUnusable"}`, g.name)
	prom.await(1, `count(ALERTS{alertname="PinionClusterLacksAddOns",profile=%q})`, g.name)
	prom.await(1, `pinion_profile_clusters{profile=%q,state="Missing"}`, g.name)
	must(t, hub().Patch(t.Context(), &v1alpha1.AddOnProfile{ObjectMeta: named("", g.name)},
		merge(`{"spec": {"addOns": [{"name": %q, "version": "1.0.0"}], "rollout": {"waves": [{"name": "all", "approval": "Manual"}]}}}`, member.name)))
	prom.await(1, `pinion_profile_info{profile=%q,reason="RollingOut"}`, g.name)

	for _, q := range shippedQueries(t) {
		if err := prom.check(q); err != nil {
			t.Errorf("%s: %v", q.expr, err)
		}
	}
	for want, q := range map[string]promQuery{
		"parse error":            {expr: "sum(pinion_clusters"},
		"matches pinion_cluster": {expr: "sum(pinion_clusters) or pinion_cluster"},
		`{state="failed"}`:       {expr: `pinion_clusters{state="failed"}`},
		"the label add_on":       {expr: "sum by (add_on) (pinion_clusters)"},
		"has the label stat":     {expr: `pinion_clusters{stat!="Failed"}`},
		"the label state":        {expr: "sum by (addon) (pinion_clusters)", text: "{{state}}"},
	} {
		refused(t, prom.check(q), want)
	}

	manual, err := os.ReadFile("../../docs/monitoring.md")
	must(t, err)
	exported, err := promtest.Get[struct{ Data map[string][]struct{} }](t.Context(), prom.Server, "/api/v1/metadata")
	must(t, err)
	says(t, fmt.Sprint(exported.Data), "pinion_leader")
	for name := range exported.Data {
		if strings.HasPrefix(name, "pinion_") {
			says(t, string(manual), "`"+name+"`")
		}
	}
}

// prometheus scrapes the sandbox's hub, and evaluates the shipped rules.
type prometheus struct {
	promtest.Server
	t *testing.T
}

func startPrometheus(t *testing.T) prometheus {
	t.Helper()
	target, err := url.Parse(fleet.MetricsURL())
	must(t, err)
	rules, err := filepath.Abs(monitoringFolder + "rules.yaml")
	must(t, err)
	dir := t.TempDir()
	for name, content := range map[string]string{
		"ca.crt": string(fleet.CA()),
		"token":  scraperToken(t, "pinion:metrics-reader"),
		"prometheus.yaml": fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs:
- job_name: pinion
  scheme: https
  authorization: {credentials_file: token}
  tls_config: {ca_file: ca.crt}
  static_configs: [{targets: [%q]}]
`, rules, target.Host),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return prometheus{promtest.Prometheus(t, filepath.Join(dir, "prometheus.yaml")), t}
}

// await waits until a query has one result, with the given value.
func (p prometheus) await(want int, format string, args ...any) {
	p.t.Helper()
	expr := fmt.Sprintf(format, args...)
	eventually(p.t, func() error {
		values, err := p.query(p.t.Context(), expr)
		must(p.t, err)
		return differs(expr, values, []string{fmt.Sprint(want)})
	})
}

func (p prometheus) query(ctx context.Context, expr string) (values []string, err error) {
	type vector struct{ Result []struct{ Value [2]any } }
	answer, err := promtest.Get[struct{ Data vector }](ctx, p.Server, "/api/v1/query?query="+url.QueryEscape(expr))
	for _, sample := range answer.Data.Result {
		values = append(values, fmt.Sprint(sample.Value[1]))
	}
	return values, err
}

// promQuery is an expression, and the legend or annotations that use its labels.
type promQuery struct{ expr, text string }

func shippedQueries(t *testing.T) (queries []promQuery) {
	t.Helper()
	var shipped struct {
		Groups []struct {
			Rules []struct {
				Expr        string
				Annotations map[string]string
			}
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	for _, name := range []string{"rules.yaml", "grafana-dashboard.json"} {
		data, err := os.ReadFile(monitoringFolder + name)
		must(t, err)
		must(t, yaml.Unmarshal(data, &shipped))
	}
	if len(shipped.Groups) == 0 || len(shipped.Panels) == 0 {
		t.Fatal("found no rules, or no panels")
	}
	for _, group := range shipped.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, promQuery{rule.Expr, fmt.Sprint(rule.Annotations)})
		}
	}
	variables := strings.NewReplacer("$addon", ".+", "$__interval", "5m")
	for _, panel := range shipped.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("found no query in the panel %q", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, promQuery{variables.Replace(target.Expr), target.LegendFormat})
		}
	}
	labelValues := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	for _, variable := range shipped.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, promQuery{expr: labelValues.ReplaceAllString(variable.Query, "count by ($2) ($1)")})
		}
	}
	return queries
}

// As much of PromQL's grammar as finds the names in an expression that is known to be valid.
var (
	promGrouping = regexp.MustCompile(`\b(by|on|without|ignoring|group_left|group_right) ?\(([^)]*)\)`)
	promName     = regexp.MustCompile(`\b([a-zA-Z_]\w*)(\{[^}]*\}|\s*\()?`)
	promMatcher  = regexp.MustCompile(`(\w+)(?:=|!=|=~|!~)"`)
	promLabelUse = regexp.MustCompile(`(?:\{\{|\$labels\.)(\w+)`)
	promKeywords = []string{"and", "or", "unless", "bool", "offset"}
)

// check reports a query that is invalid, has a selector that matches nothing, or names a label that is not there.
func (p prometheus) check(q promQuery) error {
	if _, err := p.query(p.t.Context(), q.expr); err != nil {
		return err
	}
	var used []string
	for _, matcher := range promMatcher.FindAllStringSubmatch(q.expr, -1) {
		used = append(used, matcher[1])
	}
	groupings := promGrouping.FindAllStringSubmatch(q.expr, -1)
	for _, grouping := range groupings {
		used = append(used, strings.Fields(strings.ReplaceAll(grouping[2], ",", " "))...)
	}
	for _, use := range promLabelUse.FindAllStringSubmatch(q.text, -1) {
		// The first grouping is the outermost, and drops the labels that it does not list.
		if len(groupings) > 0 && !slices.Contains(strings.Split(groupings[0][2], ", "), use[1]) {
			return fmt.Errorf("its result lacks the label %s", use[1])
		}
		used = append(used, use[1])
	}

	var labels []string
	for _, name := range promName.FindAllStringSubmatch(promGrouping.ReplaceAllString(q.expr, ""), -1) {
		if strings.HasSuffix(name[2], "(") || slices.Contains(promKeywords, name[1]) {
			continue
		}
		answer, err := promtest.Get[struct{ Data []string }](p.t.Context(), p.Server, "/api/v1/labels?match[]="+url.QueryEscape(name[0]))
		if err != nil {
			return err
		}
		if len(answer.Data) == 0 {
			return fmt.Errorf("no series matches %s", name[0])
		}
		labels = append(labels, answer.Data...)
	}
	for _, label := range used {
		if !slices.Contains(labels, label) {
			return fmt.Errorf("no series has the label %s", label)
		}
	}
	return nil
}
