// Package purchasing holds the example model that the demo and the view benchmark load.
package purchasing

import (
	_ "embed"
	"strconv"
	"strings"
)

var (
	//go:embed tables.sql
	tables string
	//go:embed model.sql
	model string
)

// Script returns the SQL that generates about 6.6 million rows for each unit of scale, and defines the views.
func Script(scale int) string {
	return strings.ReplaceAll(tables, "{scale}", strconv.Itoa(scale)) + model
}
