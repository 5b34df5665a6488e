package audit

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

// WriteCSV writes a listing. No cell can run as a formula.
func WriteCSV(w io.Writer, entries []Entry) error {
	rows := [][]string{{"time", "by", "action", "kind", "name", "cluster", "detail", "unverified", "from", "to", "state", "override", "changed"}}
	for _, e := range entries {
		var r v1alpha1.HistoryEntry
		if e.Request != nil {
			r = *e.Request
		}
		rows = append(rows, message.Cells([]string{
			e.Time.Format(time.RFC3339), e.By, string(e.Action), e.Kind, e.Name, e.Cluster, e.Detail, strconv.FormatBool(e.Unverified),
			string(r.FromVersion), string(r.ToVersion), string(r.State), r.Override, strings.Join(r.Changed, ", "),
		}))
	}
	return csv.NewWriter(w).WriteAll(rows)
}
