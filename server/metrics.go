package server

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/coppicedb/coppice/server/settings"
)

// newMetricsHandler serves a per-server Prometheus registry, so that several servers can run in one process.
func (s *Server) newMetricsHandler(collectQueries prometheus.CollectorFunc) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectQueries, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.CollectorFunc(s.collectServerMetrics))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// collectServerMetrics emits the connection and memory gauges and the WAL and checkpoint statistics.
func (s *Server) collectServerMetrics(out chan<- prometheus.Metric) {
	emitSample := func(kind prometheus.ValueType, name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("coppice_"+name, help, nil, nil), kind, value)
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue

	connections := prometheus.NewDesc("coppice_connections", "Sessions, by their state in pg_stat_activity.",
		[]string{"state"}, nil)
	counts := s.service.Sessions.CountSessionsByState()
	for _, state := range []string{"active", "idle", "idle in transaction", "idle in transaction (aborted)"} {
		out <- prometheus.MustNewConstMetric(connections, gauge, float64(counts[state]), state)
	}
	emitSample(gauge, "max_connections", "The most sessions that the server admits.",
		float64(s.defaults.GetInt(settings.MaxConnections)))

	emitSample(gauge, "memory_used_bytes", "Memory that counts against the limit.", float64(s.memory.Used()))
	emitSample(gauge, "memory_stored_bytes", "The part of it that tables and indexes hold.",
		float64(s.cluster.MemoryUsed()))
	emitSample(gauge, "memory_limit_bytes", "The memory limit, or zero if there is none.", float64(s.memory.Limit()))

	compaction := s.cluster.CompactionStats()
	emitSample(gauge, "dead_rows", "Deleted rows that compaction has not removed yet.",
		float64(compaction.DeadRowCount))
	emitSample(counter, "compactions_total", "Compactions that removed dead rows or unused dictionary entries.",
		float64(compaction.CompactionCount))
	emitSample(counter, "delta_merges_total", "Background merges of updated values into their segments.",
		float64(compaction.MergeCount))
	emitSample(counter, "compaction_failures_total", "Compactions and merges that failed.",
		float64(compaction.FailureCount))

	walStats := s.cluster.WALStats()
	emitSample(counter, "log_records_total", "Commits written to the log.", float64(walStats.RecordCount))
	emitSample(counter, "log_written_bytes_total", "Bytes written to the log.", float64(walStats.ByteCount))
	emitSample(counter, "log_sync_wait_seconds_total", "Time that commits waited for the log to reach the disk.",
		walStats.SyncWait.Seconds())
	emitSample(gauge, "log_size_bytes", "Bytes logged since the last checkpoint began.", float64(walStats.LogSize))
	emitSample(counter, "checkpoints_total", "Checkpoints that reached the disk.", float64(walStats.CheckpointCount))
	emitSample(counter, "checkpoint_failures_total", "Checkpoints that failed.",
		float64(walStats.FailedCheckpointCount))
	emitSample(counter, "checkpoint_seconds_total", "Time spent on checkpoints.", walStats.CheckpointTime.Seconds())
}
