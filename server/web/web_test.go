package web

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/server/ddl"
	"github.com/coppicedb/coppice/server/pgwire"
)

// Without a password the SQL port is bound to loopback, so the HTTP pages must also reject remote clients.
func TestRemoteRequestsRequirePasswordOrTrust(t *testing.T) {
	cluster, err := transaction.NewCluster(transaction.Options{Bootstrap: func(tx *transaction.Tx) error {
		return ddl.Bootstrap(tx, "postgres", "postgres")
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	for trust, expected := range map[bool]int{false: http.StatusUnauthorized, true: http.StatusOK} {
		s := &handlers{Config{Cluster: cluster, Service: &pgwire.Service{AllowPasswordless: true}, TrustRemote: trust}}
		request, response := httptest.NewRequest(http.MethodGet, "http://localhost/", nil), httptest.NewRecorder()
		request.RemoteAddr = "192.0.2.1:1234"
		s.requireAuthentication(func(http.ResponseWriter, *http.Request, *catalog.Role) {}).ServeHTTP(response, request)
		if response.Code != expected {
			t.Errorf("TrustRemote=%t: got status %d, expected %d", trust, response.Code, expected)
		}
	}
}

func TestFindMaxRowExpansion(t *testing.T) {
	type op struct {
		parent  int
		kind    metrics.Kind
		rowsOut int64
	}
	for name, test := range map[string]struct {
		plan     []op
		expected rowExpansion
	}{
		"to-one join": {[]op{{0, metrics.HashJoin, 900}, {1, metrics.SeqScan, 10}, {1, metrics.SeqScan, 900}},
			rowExpansion{}},
		"union": {[]op{{0, metrics.Append, 20}, {1, metrics.SeqScan, 10}, {1, metrics.SeqScan, 10}},
			rowExpansion{}},
		"function in FROM": {[]op{{0, metrics.ProjectSet, 900}, {1, metrics.ValuesScan, 1}}, rowExpansion{}},
		"unnest":           {[]op{{0, metrics.ProjectSet, 900}, {1, metrics.SeqScan, 9}}, rowExpansion{1, 9}},
		"to-many lookup join": {[]op{{0, metrics.LookupJoin, 30}, {1, metrics.IndexScan, 10},
			{1, metrics.IndexScan, 30}}, rowExpansion{1, 10}},
		"ranked by added rows": {[]op{{0, metrics.HashJoin, 2000}, {1, metrics.SeqScan, 1000},
			{1, metrics.NestedLoop, 100}, {3, metrics.SeqScan, 10}, {3, metrics.SeqScan, 10}}, rowExpansion{1, 1000}},
	} {
		var operators []metrics.Operator
		for i, o := range test.plan {
			operators = append(operators,
				metrics.Operator{ID: i + 1, ParentID: o.parent, Kind: o.kind, RowsOut: o.rowsOut})
		}
		var got rowExpansion
		if worst := findMaxRowExpansion(operators); worst != nil {
			got = *worst
		}
		if got != test.expected {
			t.Errorf("%s: got %+v, expected %+v", name, got, test.expected)
		}
	}
}
