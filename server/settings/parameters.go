package settings

import (
	"math"
	"slices"
	"time"

	"github.com/coppicedb/coppice/planner"
	"github.com/coppicedb/coppice/sql/datetime"
)

// Parameters that other packages reference directly.
var (
	TransactionIsolation = newEnum("transaction_isolation", "Isolation level of the current transaction.",
		isolationLevels...)
	TransactionReadOnly   = newBool("transaction_read_only", false, "Whether the current transaction refuses writes.")
	TransactionDeferrable = newBool("transaction_deferrable", false,
		"Whether the current transaction may wait for a safe snapshot.")

	SessionAuthorization = newString("session_authorization", "", "The session's user.").markIdentity().markReported()
	Role                 = newString("role", NoRole, "The role whose privileges apply, if not the session's user.").
				markIdentity()
	IsSuperuser = newBool("is_superuser", false, "Whether the current role is a superuser.").
			setContext(Internal).markIdentity().markReported()

	ClientEncoding = newString("client_encoding", "UTF8", "The client's character set.").markReported().
			setCheck(checkEncoding)
	ServerVersion = newString("server_version", "16.4", "The PostgreSQL version that the server behaves as.").
			setContext(Internal).markReported()
	MaxConnections = newInteger("max_connections", 1000, "", 1, 262143, "The most sessions at one time.").
			setContext(Startup)
	Port = newInteger("port", 5432, "", 0, 65535, "The TCP port that the server listens on.").
		setContext(Startup)
	SSL         = newBool("ssl", false, "Whether the server offers TLS.").setContext(Startup)
	MemoryLimit = newInteger("coppice.memory_limit", 0, "kB", 0, math.MaxInt32,
		"Memory for tables, indexes and queries; 0 means no limit.").setContext(Startup)
)

// MaxWorkers is the maximum size of a server's worker pool.
const MaxWorkers = 1024

// NoRole is the value of the role parameter while the current user is the session user.
const NoRole = "none"

// SwitchPrefix is the name prefix of the parameters that enable or disable an optimisation.
const SwitchPrefix = "coppice.enable_"

var isolationLevels = []string{
	string(ReadCommitted), string(ReadUncommitted), string(RepeatableRead), string(Serializable),
}

func defineCoppiceParameters() []*Definition {
	definitions := []*Definition{
		MemoryLimit,
		newString("coppice.language", "E", "The language that text joins select."),
		newBool("coppice.trust_declarations", false,
			"Prune joins on their declared cardinality without checking the data.").
			setApplyBool(func(v *Values, on bool) { v.Planner.TrustDeclarations = on }),
		newBool("coppice.check_plans", false, "Verify each plan after every pass of the planner, to find its bugs.").
			setApplyBool(func(v *Values, on bool) { v.Planner.Check = on }),
		newInteger("coppice.workers", 0, "", 0, MaxWorkers, "The most workers for one query; 0 means all.").
			setApplyInt(func(v *Values, n int) { v.Workers = n }),
	}
	for _, optimisation := range planner.ListSwitches() {
		definitions = append(definitions, newBool(SwitchPrefix+optimisation.Name, true, optimisation.Description).
			setApplyBool(func(v *Values, on bool) { v.setOptimisationEnabled(optimisation, on) }))
	}
	return definitions
}

func (v *Values) setOptimisationEnabled(optimisation planner.Switch, on bool) {
	v.Planner.Disabled |= optimisation.Bit
	if on {
		v.Planner.Disabled &^= optimisation.Bit
	}
}

func defineSessionParameters() []*Definition {
	return slices.Concat(defineFormatParameters(), defineTransactionParameters(), []*Definition{
		SessionAuthorization, Role, IsSuperuser,
		newString("application_name", "", "The name that pg_stat_activity shows for the client.").markReported().
			setCheck(sanitizeApplicationName).setApply(func(v *Values, name string) { v.ApplicationName = name }),
		newString("search_path", `"$user", public`,
			"The schemas in which unqualified names are looked up.").markList(true).
			setCheck(checkSearchPath).setApply(func(v *Values, list string) { v.SearchPath, _ = splitNames(list) }),
		newBool("check_function_bodies", true, "Whether CREATE FUNCTION checks the body.").
			setApplyBool(func(v *Values, on bool) { v.CheckFunctionBodies = on }),
		newBool("quote_all_identifiers", false, "Whether printed definitions quote every identifier.").
			setApplyBool(func(v *Values, on bool) { v.QuoteAllIdentifiers = on }),
		newEnum("client_min_messages", "The least severe message that the client is sent.",
			"notice", "debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "info", "warning", "error").
			setApply(func(v *Values, level string) {
				v.SuppressNotices, v.SuppressWarnings = level == "warning" || level == "error", level == "error"
			}),
		newBool("standard_conforming_strings", true, "Backslashes in ordinary strings are literal.").markReported().
			restrictToDefault(),
		newBool("array_nulls", true, "NULL in an array's text is a null element.").restrictToDefault(),
		newBool("transform_null_equals", false, "Whether = NULL means IS NULL.").restrictToDefault(),
		newBool("exit_on_error", false, "Whether an error ends the session.").restrictToDefault(),
		newString("default_tablespace", "", "There are no tablespaces.").restrictToDefault(),
		newString("default_table_access_method", "heap", "There is one way to store tables.").restrictToDefault(),
		newString("timezone_abbreviations", "Default", "The set of time zone abbreviations.").restrictToDefault(),
		newEnum("password_encryption", "How passwords are stored.", "scram-sha-256", "md5").restrictToDefault(),
		newEnum("session_replication_role", "Foreign keys are always enforced.", "origin", "replica", "local").
			setContext(Superuser).restrictToDefault(),
	})
}

func defineFormatParameters() []*Definition {
	return []*Definition{
		ClientEncoding,
		newString("DateStyle", "ISO, MDY", "How dates are printed, and the order of ambiguous fields in input.").
			markReported().markList(false).
			setCheck(datetime.ParseDateStyle).setApply(func(v *Values, style string) { v.FormatEnv.DateStyle = style }),
		newEnum("IntervalStyle", "How intervals are printed.", "postgres", "postgres_verbose", "sql_standard",
			"iso_8601").markReported().
			setApply(func(v *Values, style string) { v.FormatEnv.IntervalStyle = style }),
		newString("TimeZone", "UTC", "The zone in which instants are read and printed.").markReported().
			setCheck(checkTimeZone).setApply(applyTimeZone),
		newInteger("extra_float_digits", 1, "", -15, 3,
			"Above zero, floats print exactly; otherwise with that many digits fewer.").
			setApplyInt(func(v *Values, n int) { v.FormatEnv.ExtraFloatDigits = n }),
		newEnum("bytea_output", "How bytea is printed.", "hex", "escape").
			setApply(func(v *Values, format string) { v.FormatEnv.EscapeBytea = format == "escape" }),
	}
}

func defineTransactionParameters() []*Definition {
	return []*Definition{
		TransactionIsolation, TransactionReadOnly, TransactionDeferrable,
		newEnum("default_transaction_isolation", "Isolation level of new transactions.", isolationLevels...).
			setApply(func(v *Values, level string) { v.Transaction.Isolation = Isolation(level) }),
		newBool("default_transaction_read_only", false, "Whether new transactions refuse writes.").markReported().
			setApplyBool(func(v *Values, on bool) { v.Transaction.ReadOnly = on }),
		newBool("default_transaction_deferrable", false, "Whether new transactions may wait for a safe snapshot.").
			setApplyBool(func(v *Values, on bool) { v.Transaction.Deferrable = on }),
		newEnum("synchronous_commit", "Unless off, a commit waits until it is on disk.", "on", "off", "local",
			"remote_write", "remote_apply").
			setApply(func(v *Values, level string) { v.AsyncCommit = level == "off" }),
		newTimeout("statement_timeout", "The longest that a statement may take.", func(v *Values) *time.Duration {
			return &v.StatementTimeout
		}),
		newTimeout("lock_timeout", "The longest wait for one lock.", func(v *Values) *time.Duration {
			return &v.LockTimeout
		}),
		newTimeout("idle_in_transaction_session_timeout", "The longest that a session may idle inside a transaction.",
			func(v *Values) *time.Duration { return &v.IdleInTransactionTimeout }),
		newTimeout("idle_session_timeout", "The longest that a session may idle outside a transaction.",
			func(v *Values) *time.Duration { return &v.IdleSessionTimeout }),
		newInteger("log_min_duration_statement", -1, "ms", -1, math.MaxInt32,
			"Logs each query that takes at least this long; -1 for none.").
			setContext(Superuser).setApplyInt(func(v *Values, ms int) {
			v.SlowQueryThreshold = time.Duration(ms) * time.Millisecond
		}),
	}
}

func defineServerParameters() []*Definition {
	newConstant := func(name string, n int, description string) *Definition {
		return newInteger(name, n, "", float64(n), float64(n), description).setContext(Internal)
	}
	return []*Definition{
		ServerVersion, MaxConnections, Port, SSL,
		newConstant("server_version_num", 160004, "server_version as a number."),
		newConstant("max_identifier_length", 63, "The longest name, in bytes."),
		newConstant("max_function_args", 100, "The most arguments of a function."),
		newConstant("max_index_keys", 32, "The most columns of an index."),
		newConstant("block_size", 8192, "The unit of relpages."),
		newConstant("max_prepared_transactions", 0, "There is no two-phase commit."),
		newString("server_encoding", "UTF8", "The character set of stored text.").setContext(Internal).markReported(),
		newString("lc_collate", "C", "The locale for the order of text, which is by code point.").setContext(Internal),
		newString("lc_ctype", "C", "The locale for the case and the classes of characters.").setContext(Internal),
		newBool("integer_datetimes", true, "Times are counted in whole microseconds.").
			setContext(Internal).markReported(),
		newBool("in_hot_standby", false, "The server is never a standby.").setContext(Internal).markReported(),
		newBool("data_checksums", true, "Every stored file has checksums.").setContext(Internal),
	}
}
