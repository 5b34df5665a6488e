package metric

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/expr"
)

// Check returns what is wrong with the metrics of a release. They are asked on each cluster, and have no expressions.
func Check(metrics v1alpha1.Metrics, path *field.Path) field.ErrorList {
	return check(metrics, path, func(query string) error {
		if strings.Contains(query, "${{") {
			return errors.New("has an expression, which only a wave's gate may: ask the cluster's own server")
		}
		return nil
	})
}

// CheckGates returns what is wrong with a wave's gates.
func CheckGates(gates v1alpha1.Metrics, path *field.Path) field.ErrorList {
	return check(gates, path, func(query string) error {
		// Such a query would have no data, or worse, the data of all other clusters.
		if typed, meant := expr.Misspelt(query); typed != "" {
			return fmt.Errorf("has %s, which is no expression: write %s", typed, meant)
		}
		_, err := ParseQuery(query)
		return err
	})
}

func check(metrics v1alpha1.Metrics, path *field.Path, checkQuery func(string) error) (errs field.ErrorList) {
	for i := range metrics {
		m, at := &metrics[i], path.Index(i)
		invalid := func(name, detail string) {
			errs = append(errs, field.Invalid(at.Child(name), field.OmitValueType{}, detail))
		}
		switch address, err := url.Parse(m.Address); {
		case err != nil || address.Hostname() == "" || (address.Scheme != "http" && address.Scheme != "https"):
			invalid("address", "is no web address: write one such as http://prometheus.monitoring:9090")
		case address.User != nil || address.RawQuery != "":
			invalid("address", "has a login or a query, which every reader would see: put credentials in the Secret that secretRef names")
		case strings.Contains(address.Path+"/", "/api/v1/query/") || strings.HasSuffix(strings.TrimRight(address.Path, "/"), "/api/v1"):
			invalid("address", "has the API's own path: end it before /api/v1")
		}
		switch {
		case m.Min == nil && m.Max == nil:
			invalid("max", "is missing, so that any result would pass: give min, max or both")
		case m.Min != nil && m.Max != nil && *m.Min > *m.Max:
			invalid("min", "is above max, so that no result could pass")
		}
		if err := checkQuery(m.Query); err != nil {
			invalid("query", err.Error())
		}
	}
	return errs
}
