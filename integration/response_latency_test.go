package integration

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/coppicedb/coppice/engine/format"
	"github.com/coppicedb/coppice/integration/harness"
)

func TestNoticeIsFlushedDuringExecution(t *testing.T) {
	s := harness.StartServer(t)
	holder, w := s.Connect(t), connectWireClient(t, s)
	holder.RunQuery("SELECT pg_advisory_lock(1)")
	w.expectQueryMessages("DO $$ BEGIN RAISE NOTICE 'started'; PERFORM pg_advisory_lock(1); END $$", "NOTICE 00000")
	holder.RunQuery("SELECT pg_advisory_unlock(1)")
	w.expectMessages("DO | ready I")
}

func TestCancelAbortsCopyBlockedOnInput(t *testing.T) {
	s := harness.StartServer(t)
	admin, w := s.Connect(t), connectWireClient(t, s)
	admin.RunQuery("CREATE TABLE t (a int)")
	message, err := (&pgproto3.CopyData{Data: []byte("1\n2\n3\n")}).Encode(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"text", "parquet"} {
		for _, sentBytes := range []int{0, 3, 7, len(message)} { // the client may pause within a header or a body
			w.expectQueryMessages("COPY t FROM STDIN (FORMAT "+name+")", "CopyInResponse")
			w.writeBytes(message[:sentBytes])
			admin.RunQuery("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid()")
			w.expectMessages("ERROR 57014 | ready I")
			w.writeBytes(message[sentBytes:])
			w.sendMessages(&pgproto3.CopyDone{})
			w.expectQueryMessages("TRUNCATE t", "TRUNCATE TABLE | ready I")
		}
	}
}

func TestInvalidRowFailsCopyBeforeCopyDone(t *testing.T) {
	s := harness.StartServer(t)
	s.Connect(t).RunQuery("CREATE TABLE t (a int NOT NULL)")
	w := connectWireClient(t, s)
	for _, test := range []struct{ format, data, state string }{
		{"text", "x\n", "22P02"},
		{"text", "1\r\n\\N\r\n", "23502"},
		{"csv", "1\n2,3\n4", "22P04"},
		{"binary", "not the signature of binary COPY", "22P04"},
	} {
		w.expectQueryMessages("COPY t FROM STDIN (FORMAT "+test.format+")", "CopyInResponse")
		w.sendMessages(&pgproto3.CopyData{Data: []byte(test.data)})
		w.expectMessages("ERROR " + test.state + " | ready I")
		w.sendMessages(&pgproto3.CopyDone{})
	}
}

func TestCopyLoadsFragmentedInput(t *testing.T) {
	s := harness.StartServer(t)
	c, w := s.Connect(t), connectWireClient(t, s)
	c.RunQuery("CREATE TABLE t (a int, b text)")
	w.expectQueryMessages("COPY t FROM STDIN (FORMAT csv, HEADER)", "CopyInResponse")
	for _, fragment := range []string{"a,", "b\r", "\n", "1,\"x\r\n", "y\"\r", "\n2", "3,z\r\n\\", ".\r", "\n"} {
		w.sendMessages(&pgproto3.CopyData{Data: []byte(fragment)})
		time.Sleep(2 * format.PollInterval)
	}
	w.sendMessages(&pgproto3.CopyDone{})
	w.expectMessages("COPY 2 | ready I")
	c.ExpectResult("SELECT a, b FROM t ORDER BY a", "1|x\r\ny\n23|z")
}
