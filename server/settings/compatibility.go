package settings

import (
	"math"
	"strconv"
	"strings"
)

const noEffect = "Accepted for compatibility; has no effect."

// defineCompatibilityParameters returns the PostgreSQL parameters that clients, dumps and Compose files set, and that
// have no effect in Coppice.
func defineCompatibilityParameters() []*Definition {
	definitions := []*Definition{
		newInteger("work_mem", 4096, "kB", 64, math.MaxInt32, noEffect),
		newInteger("maintenance_work_mem", 65536, "kB", 1024, math.MaxInt32, noEffect),
		newInteger("effective_cache_size", 524288, "8kB", 1, math.MaxInt32, noEffect),
		newInteger("temp_buffers", 1024, "8kB", 100, math.MaxInt32, noEffect),
		newInteger("temp_file_limit", -1, "kB", -1, math.MaxInt32, noEffect).setContext(Superuser),
		newInteger("max_stack_depth", 2048, "kB", 100, math.MaxInt32, noEffect).setContext(Superuser),
		newInteger("min_parallel_table_scan_size", 1024, "8kB", 0, math.MaxInt32, noEffect),
		newInteger("min_parallel_index_scan_size", 64, "8kB", 0, math.MaxInt32, noEffect),
		newInteger("deadlock_timeout", 1000, "ms", 1, math.MaxInt32, noEffect).setContext(Superuser),
		newInteger("client_connection_check_interval", 0, "ms", 0, math.MaxInt32, noEffect),
		newInteger("tcp_user_timeout", 0, "ms", 0, math.MaxInt32, noEffect),
		newInteger("tcp_keepalives_idle", 0, "s", 0, math.MaxInt32, noEffect),
		newInteger("tcp_keepalives_interval", 0, "s", 0, math.MaxInt32, noEffect),
		newInteger("shared_buffers", 16384, "8kB", 16, math.MaxInt32, noEffect).setContext(Startup),
		newInteger("wal_buffers", -1, "8kB", -1, math.MaxInt32, noEffect).setContext(Startup),
		newInteger("max_wal_size", 1024, "MB", 2, math.MaxInt32, noEffect).setContext(Startup),
		newInteger("min_wal_size", 80, "MB", 2, math.MaxInt32, noEffect).setContext(Startup),
		newInteger("checkpoint_timeout", 300, "s", 30, 86400, noEffect).setContext(Startup),
		newEnum("plan_cache_mode", noEffect, "auto", "force_generic_plan", "force_custom_plan"),
		newEnum("constraint_exclusion", noEffect, "partition", "on", "off"),
		newEnum("backslash_quote", noEffect, "safe_encoding", "on", "off"),
		newEnum("xmloption", noEffect, "content", "document"),
		newEnum("xmlbinary", noEffect, "base64", "hex"),
		newEnum("default_toast_compression", noEffect, "pglz", "lz4"),
		newEnum("log_statement", noEffect, "none", "ddl", "mod", "all").setContext(Superuser),
		newEnum("wal_level", noEffect, "replica", "minimal", "logical").setContext(Startup),
		newString("log_min_messages", "warning", noEffect).setContext(Superuser),
		newString("log_min_error_statement", "error", noEffect).setContext(Superuser),
		newString("log_destination", "stderr", noEffect).setContext(Startup),
		newString("lc_messages", "C", noEffect).setContext(Superuser),
		newString("default_text_search_config", "pg_catalog.english", noEffect),
		newString("restrict_nonsystem_relation_kind", "", noEffect).markList(false),
		newString("temp_tablespaces", "", noEffect).markList(true),
		newBool("jit", false, noEffect),
		newInteger("transaction_timeout", 0, "ms", 0, math.MaxInt32,
			"Only 0 is available, which the dumps of newer versions set.").restrictToDefault(),
		newBool("default_with_oids", false, noEffect).restrictToDefault(),
		newBool("enable_partitionwise_join", false, noEffect),
		newBool("enable_partitionwise_aggregate", false, noEffect),
		newEnum("huge_pages", noEffect, "try", "on", "off").setContext(Startup),
		newEnum("log_error_verbosity", noEffect, "default", "terse", "verbose").setContext(Superuser),
		newEnum("track_functions", noEffect, "none", "pl", "all").setContext(Superuser),
		newInteger("log_temp_files", -1, "kB", -1, math.MaxInt32, noEffect).setContext(Superuser),
		newInteger("log_autovacuum_min_duration", -1, "ms", -1, math.MaxInt32, noEffect).setContext(Startup),
		newInteger("track_activity_query_size", 4096, "B", 100, math.MaxInt32, noEffect).setContext(Startup),
		newInteger("wal_keep_size", 0, "MB", 0, math.MaxInt32, noEffect).setContext(Startup),
		newInteger("autovacuum_naptime", 60, "s", 1, math.MaxInt32, noEffect).setContext(Startup),
		newInteger("wal_writer_delay", 200, "ms", 1, math.MaxInt32, noEffect).setContext(Startup),
		newBool("archive_mode", false, "The log is not archived.").restrictToDefault().setContext(Startup),
		newString("listen_addresses", "", "The address is that of --listen.").setCheck(checkListenAddresses).
			setContext(Startup),
	}
	for name := range strings.FieldsSeq(`shared_preload_libraries unix_socket_directories log_directory log_filename log_line_prefix
		log_timezone wal_compression cluster_name`) {
		definitions = append(definitions, newString(name, "", noEffect).setContext(Startup))
	}
	for name := range strings.FieldsSeq(`log_connections log_disconnections logging_collector log_duration log_checkpoints log_lock_waits
		track_io_timing track_commit_timestamp wal_log_hints hot_standby`) {
		definitions = append(definitions, newBool(name, false, noEffect).setContext(Startup))
	}
	for name := range strings.FieldsSeq("lc_monetary lc_numeric lc_time") {
		definitions = append(definitions, newString(name, "C", "Only the C locale is available.").setCheck(checkLocale))
	}
	for name := range strings.FieldsSeq(`row_security synchronize_seqscans escape_string_warning geqo parallel_leader_participation
		enable_async_append enable_bitmapscan enable_gathermerge enable_hashagg enable_hashjoin enable_incremental_sort
		enable_indexonlyscan enable_indexscan enable_material enable_memoize enable_mergejoin enable_nestloop enable_parallel_append
		enable_parallel_hash enable_partition_pruning enable_presorted_aggregate enable_sort enable_tidscan`) {
		definitions = append(definitions, newBool(name, true, noEffect))
	}
	definitions = append(definitions,
		newBool("enable_seqscan", true,
			"When it is off, a B-tree index is used wherever one applies, regardless of cost.").
			setApplyBool(func(v *Values, on bool) { v.Planner.PreferIndexes = !on }))
	for name := range strings.FieldsSeq("fsync full_page_writes autovacuum track_counts track_activities") {
		definitions = append(definitions, newBool(name, true, noEffect).setContext(Startup))
	}
	for name, n := range map[string]int{
		"default_statistics_target": 100, "from_collapse_limit": 8, "join_collapse_limit": 8, "geqo_threshold": 12,
		"effective_io_concurrency": 1, "tcp_keepalives_count": 0,
		"max_parallel_workers": 8, "max_parallel_workers_per_gather": 2, "max_parallel_maintenance_workers": 2,
	} {
		definitions = append(definitions, newInteger(name, n, "", 0, math.MaxInt32, noEffect))
	}
	for name, n := range map[string]int{
		"max_locks_per_transaction": 64, "max_pred_locks_per_transaction": 64, "max_worker_processes": 8,
		"autovacuum_max_workers": 3,
		"max_wal_senders":        0, "max_replication_slots": 0, "max_prepared_transactions": 0,
		"max_files_per_process": 1000, "bgwriter_lru_maxpages": 100,
	} {
		definitions = append(definitions, newInteger(name, n, "", 0, math.MaxInt32, noEffect).setContext(Startup))
	}
	for name, n := range map[string]float64{
		"seq_page_cost": 1, "random_page_cost": 4, "cpu_tuple_cost": 0.01, "cpu_index_tuple_cost": 0.005,
		"cpu_operator_cost":   0.0025,
		"parallel_setup_cost": 1000, "parallel_tuple_cost": 0.1, "cursor_tuple_fraction": 0.1, "hash_mem_multiplier": 2,
		"jit_above_cost": 100000, "checkpoint_completion_target": 0.9,
	} {
		d := newString(name, strconv.FormatFloat(n, 'g', 6, 64), noEffect)
		d.Kind, d.Max = Real, math.MaxFloat64
		definitions = append(definitions, d)
	}
	return definitions
}
