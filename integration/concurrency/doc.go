// Package concurrency tests what concurrent sessions observe, with the schedules in testdata.
// If COPPICE_TEST_POSTGRES holds a URL, each schedule also runs on that server, which verifies the expected results.
//
// A file begins with steps that set up each of its schedules, and a line "== name" begins a schedule. A step is
//
//	session: statement              which must succeed
//	session: statement => result    where the result is the notices, then the rows, the command tag or the SQLSTATE
//	session: statement => waits     which must wait for a lock
//	session: => result              the result of the session's statement that waited
//
// A step that begins with "*" is skipped on PostgreSQL, whose result there depends on its plan.
//
// Instead of a statement, "\bind portal statement", "\execute portal row_limit" and "\pipeline statement; statement"
// use the extended protocol. $schema and $role expand to a schema and a role created for the schedule.
package concurrency
