package message

import "regexp"

// formulaStart finds where a spreadsheet could begin a formula: at the start of a
// cell, or after a separator that its locale uses in place of the comma.
var formulaStart = regexp.MustCompile(`(^|;)([\s"]*[=+\-@＝＋－＠])`)

// Cells returns a row of CSV whose cells stay text in a spreadsheet.
func Cells(row []string) []string {
	cells := make([]string, len(row))
	for i, text := range row {
		cells[i] = formulaStart.ReplaceAllString(Clean(text), "$1'$2")
	}
	return cells
}
