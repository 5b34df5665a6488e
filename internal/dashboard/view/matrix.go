package view

import (
	"cmp"
	"encoding/csv"
	"io"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/internal/message"
)

// PageSize is the number of rows on a page.
const PageSize = 50

// Matrix is one page of clusters by add-ons.
type Matrix struct {
	AddOns []string `json:"addOns"`
	Rows   []Row    `json:"rows"`
	Paging
}

// Paging says where a page is among all that match.
type Paging struct {
	Matches int `json:"matches"`
	Page    int `json:"page"`
	Pages   int `json:"pages"`
}

// pageOf returns a page of a list, or the last one if the list has shrunk since.
func pageOf[T any](all []T, page int) ([]T, Paging) {
	p := Paging{Matches: len(all), Pages: max((len(all)+PageSize-1)/PageSize, 1)}
	p.Page = min(max(page, 1), p.Pages)
	return all[(p.Page-1)*PageSize : min(p.Page*PageSize, len(all))], p
}

// Row is one cluster. It has a cell for each add-on, which is nil if that is not pinned.
type Row struct {
	Cluster string  `json:"cluster"`
	Cells   []*Cell `json:"cells"`
}

func (f *Fleet) matching(q Query) (clusters []*Cluster) {
	for i := range f.Clusters {
		if q.matches(&f.Clusters[i]) {
			clusters = append(clusters, &f.Clusters[i])
		}
	}
	return clusters
}

func (f *Fleet) matrix(q Query, addOns []string, now time.Time) Matrix {
	if q.AddOn != "" {
		addOns = []string{q.AddOn}
	}
	clusters, paging := pageOf(f.matching(q), q.Page)
	m := Matrix{AddOns: append([]string{}, addOns...), Rows: []Row{}, Paging: paging}
	for _, c := range clusters {
		m.Rows = append(m.Rows, rowOf(c, addOns, now))
	}
	return m
}

func rowOf(c *Cluster, addOns []string, now time.Time) Row {
	row := Row{Cluster: c.Name, Cells: make([]*Cell, len(addOns))}
	for i, addOn := range addOns {
		if pin := c.Pin(addOn); pin != nil {
			row.Cells[i] = new(cellOf(pin, now))
		}
	}
	return row
}

// formulaStart finds where a spreadsheet could begin a formula: at the start of a
// cell, or after a separator that its locale uses in place of the comma.
var formulaStart = regexp.MustCompile(`(^|;)([\s"]*[=+\-@＝＋－＠])`)

// WriteCSV writes every page of the matrix. No cell can run as a formula.
func (f *Fleet) WriteCSV(w io.Writer, q Query, now time.Time) error {
	clusters, pinned := f.matching(q), sets.New[string]()
	for _, c := range clusters {
		for _, pin := range c.Pins {
			if q.AddOn == "" || q.AddOn == pin.Name {
				pinned.Insert(pin.Name)
			}
		}
	}
	addOns, out := sets.List(pinned), csv.NewWriter(w)
	write := func(record []string) {
		for i := range record {
			record[i] = formulaStart.ReplaceAllString(message.Clean(record[i]), "$1'$2")
		}
		_ = out.Write(record) // Error reports it
	}
	header := []string{"cluster"}
	for _, addOn := range addOns {
		header = append(header, addOn+" current", addOn+" desired", addOn+" state")
	}
	write(header)
	for _, c := range clusters {
		record := []string{c.Name}
		for _, cell := range rowOf(c, addOns, now).Cells {
			cell = cmp.Or(cell, &Cell{})
			record = append(record, string(cell.CurrentVersion), string(cell.DesiredVersion), string(cell.State))
		}
		write(record)
	}
	out.Flush()
	return out.Error()
}
