package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// These limit the number of series that are labelled by statement to maxExportedStatements * (2 +
// 2*maxExportedOperators).
const (
	maxExportedStatements = 20
	maxExportedOperators  = 24
)

func newDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("coppice_"+name, help, labels, nil)
}

var (
	operatorRows = newDesc("operator_rows_total",
		"Rows that went into and came out of each kind of operator.", "operator", "direction")
	operatorSeconds = newDesc("operator_seconds_total",
		"Time in each kind of operator, summed over workers.", "operator")
	resultSizes = newDesc("intermediate_result_rows", "Rows that one operator yielded in one execution.")
	reducedRows = newDesc("semi_join_reduced_rows_total", "Rows that semi-join reduction removed in scans.")
	rewrites    = newDesc("rewrites_total",
		"Rewrites in the plans that were executed, counted at each execution.", "rule")
	declarationViolations = newDesc("broken_declarations_total",
		"Times that the data was found to break a declared cardinality, by a query or by advice.", "found_by")
	latency        = newDesc("query_duration_seconds", "Time from receiving a query to having answered it.")
	runningQueries = newDesc("running_queries",
		"Statements that are being planned or executed, those of open cursors included.")
	errorsByClass = newDesc("errors_total",
		"Errors sent to clients, by the first two characters of the SQLSTATE.", "class")

	statementCalls   = newDesc("statement_calls_total", "Executions of the heaviest statements.", "fingerprint", "plan")
	statementSeconds = newDesc("statement_seconds_total", "Execution time of the heaviest statements.",
		"fingerprint", "plan")
	statementRows = newDesc("statement_operator_rows_total",
		"Rows that went into and came out of the busiest operators of the heaviest statements.",
		"fingerprint", "plan", "node", "operator", "direction")
)

// exporter sends samples to a scrape.
type exporter chan<- prometheus.Metric

func (e exporter) sendCounter(desc *prometheus.Desc, n int64, labels ...string) {
	e <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), labels...)
}

func (e exporter) sendSeconds(desc *prometheus.Desc, d time.Duration, labels ...string) {
	e <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, d.Seconds(), labels...)
}

// sendHistogram sends b, with its sum and bounds divided by unit.
func (e exporter) sendHistogram(desc *prometheus.Desc, b *histogram, bounds []int64, unit float64) {
	var count uint64
	cumulative := make(map[float64]uint64, len(bounds))
	for i, bound := range bounds {
		count += b.counts[i]
		cumulative[float64(bound)/unit] = count
	}
	e <- prometheus.MustNewConstHistogram(desc, count+b.counts[len(bounds)], float64(b.sum)/unit, cumulative)
}

// Collect sends the samples of a scrape, without the counts of private plans.
func (c *Collector) Collect(out chan<- prometheus.Metric) { c.exportMetrics(out, false) }

// CollectAll is Collect with the counts of private plans.
func (c *Collector) CollectAll(out chan<- prometheus.Metric) { c.exportMetrics(out, true) }

func (c *Collector) exportMetrics(out chan<- prometheus.Metric, includePrivate bool) {
	e := exporter(out)
	sum, running := c.sumShards(includePrivate)
	for kind, totals := range sum.kinds {
		name := Kind(kind).String()
		e.sendCounter(operatorRows, totals.in, name, "in")
		e.sendCounter(operatorRows, totals.out, name, "out")
		e.sendSeconds(operatorSeconds, totals.time, name)
	}
	for rule, count := range sum.rewrites {
		e.sendCounter(rewrites, count, rule)
	}
	for class, count := range c.errorCounts {
		e.sendCounter(errorsByClass, count.Load(), class)
	}
	e.sendHistogram(resultSizes, &sum.sizes, sizeBounds, 1)
	e.sendHistogram(latency, &sum.latency, latencyBounds, float64(time.Second))
	e.sendCounter(reducedRows, sum.runtimeFilteredRows)
	e.sendCounter(declarationViolations, sum.violationCount, "query")
	e.sendCounter(declarationViolations, c.adviceViolationCount.Load(), "advice")
	out <- prometheus.MustNewConstMetric(runningQueries, prometheus.GaugeValue, float64(running))
	for _, statement := range c.statements.listTopStatements(maxExportedStatements, includePrivate) {
		e.sendStatement(statement)
	}
}

func (e exporter) sendStatement(s *statementTotals) {
	fingerprint, shape := s.fingerprint.String(), s.shape.String()
	e.sendCounter(statementCalls, s.calls.Load(), fingerprint, shape)
	e.sendSeconds(statementSeconds, time.Duration(s.nanos.Load()), fingerprint, shape)
	for _, i := range s.listTopOperators(maxExportedOperators) {
		op, node := &s.operators[i], strconv.Itoa(i+1)
		e.sendCounter(statementRows, op.in.Load(), fingerprint, shape, node, op.kind.String(), "in")
		e.sendCounter(statementRows, op.out.Load(), fingerprint, shape, node, op.kind.String(), "out")
	}
}
