package clients

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coppicedb/coppice/examples/purchasing"
	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

type jsonObject = map[string]any

// supersetClient is an authenticated HTTP session on a new Superset installation.
type supersetClient struct {
	t       *testing.T
	client  http.Client
	url     string
	headers http.Header
}

// startSuperset follows the steps of Superset's installation guide.
func startSuperset(t *testing.T) *supersetClient {
	program := filepath.Join(filepath.Dir(harness.RequirePython(t, "superset")), "superset")
	home, port := t.TempDir(), findFreePorts(t, 1)[0]
	newSupersetCommand := func(arguments string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), program, strings.Fields(arguments)...)
		cmd.Env = append(cmd.Environ(), "SUPERSET_HOME="+home, "SUPERSET_SECRET_KEY=a key for one test",
			"FLASK_APP=superset")
		return cmd
	}
	captureOutput(t, newSupersetCommand("db upgrade"))
	captureOutput(t, newSupersetCommand("fab create-admin --username admin --password admin --firstname A --lastname A --email admin@example.com"))
	captureOutput(t, newSupersetCommand("init"))
	web := newSupersetCommand("run --host 127.0.0.1 --port " + port)
	if err := web.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = web.Wait() }) // cancellation of t.Context has killed the process

	s := &supersetClient{
		t: t, url: "http://127.0.0.1:" + port, headers: http.Header{"Content-Type": {"application/json"}},
	}
	s.client.Jar, _ = cookiejar.New(nil) // it never fails
	for deadline := time.Now().Add(5 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		if response, err := s.client.Get(s.url + "/health"); err == nil {
			response.Body.Close()
			break
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
	login := callAPI[struct {
		Token string `json:"access_token"`
	}](s, "security/login", jsonObject{"username": "admin", "password": "admin", "provider": "db"})
	s.headers.Set("Authorization", "Bearer "+login.Token)
	s.headers.Set("X-CSRFToken", callAPI[apiResponse[string]](s, "security/csrf_token/", nil).Result)
	return s
}

type apiResponse[T any] struct {
	ID     int
	Result T
}

// callAPI sends body to the endpoint path with POST, or sends GET if body is nil, and decodes the JSON response.
func callAPI[Response any](s *supersetClient, path string, body jsonObject) (decoded Response) {
	s.t.Helper()
	requireNoError := func(err error) {
		if err != nil {
			s.t.Fatalf("%s: %v", path, err)
		}
	}
	method, payload := http.MethodGet, new(bytes.Buffer)
	if body != nil {
		method = http.MethodPost
		requireNoError(json.NewEncoder(payload).Encode(body))
	}
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+"/api/v1/"+path, payload)
	requireNoError(err)
	request.Header = s.headers.Clone()
	response, err := s.client.Do(request)
	requireNoError(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	requireNoError(err)
	if response.StatusCode >= http.StatusMultipleChoices {
		s.t.Fatalf("%s: %s\n%s", path, response.Status, text)
	}
	requireNoError(json.Unmarshal(text, &decoded))
	return decoded
}

func TestSupersetQueriesChartDataFromDemoView(t *testing.T) {
	web := startSuperset(t)
	s := harness.StartServerWithConfig(t, server.Config{Password: "admin"})
	admin := s.Connect(t)
	if _, err := admin.Exec(t.Context(), purchasing.Script(1)); err != nil {
		t.Fatal(err)
	}
	views := []string{
		"purchase_document", "purchase_order_item", "sales_from_source", "sales_with_constants", "vendors",
	}
	admin.RunQuery("CREATE ROLE bi LOGIN PASSWORD 'secret'; GRANT SELECT ON " + strings.Join(views, ", ") + " TO bi")

	connection := jsonObject{
		"database_name": "Coppice", "sqlalchemy_uri": "postgresql://bi:secret@127.0.0.1:" + getPort(s) + "/postgres",
	}
	callAPI[jsonObject](web, "database/test_connection/", connection)
	database := callAPI[apiResponse[jsonObject]](web, "database/", connection).ID
	var listedViews []string
	for _, table := range callAPI[apiResponse[[]struct{ Type, Value string }]](web,
		fmt.Sprintf("database/%d/tables/?q=(schema_name:public)", database), nil).Result {
		if table.Type == "view" {
			listedViews = append(listedViews, table.Value)
		}
	}
	slices.Sort(listedViews)
	expectEqual(t, fmt.Sprint(listedViews), fmt.Sprint(views))

	dataset := callAPI[apiResponse[jsonObject]](web, "dataset/", jsonObject{
		"database": database, "schema": "public", "table_name": "purchase_order_item",
	}).ID
	chart := callAPI[apiResponse[[]struct {
		Data []struct {
			Group    string `json:"material_group"`
			Quantity float64
		}
	}]](web, "chart/data", jsonObject{
		"datasource": jsonObject{"id": dataset, "type": "table"},
		"queries": []jsonObject{{
			"columns": []string{"material_group"}, "orderby": [][]any{{"material_group", true}}, "row_limit": 5,
			"metrics": []jsonObject{
				{"expressionType": "SIMPLE", "aggregate": "SUM", "column": jsonObject{"column_name": "quantity"},
					"label": "quantity"},
			},
		}},
	})
	var chartRows []string
	for _, row := range chart.Result[0].Data {
		chartRows = append(chartRows, fmt.Sprintf("%s|%.0f", row.Group, row.Quantity))
	}
	// The expected rows come from an equivalent query on the base tables.
	admin.ExpectResult("SELECT material_group, round(sum(quantity)) FROM purchase_item JOIN material USING (material) JOIN plant USING (plant) GROUP BY 1 ORDER BY 1 LIMIT 5",
		strings.Join(chartRows, "\n"))
}
