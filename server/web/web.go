// Package web serves the HTTP endpoint: /metrics and /healthz, which need no authentication, and the plan viewer and
// model page, which require a database login.
//
// The pages are static files in assets/, with no build step and no external resources. They read JSON from /api, and
// insert strings only as text nodes, never as markup. All requests are read-only.
//
// Start with [New], then access.go.
package web

import (
	"embed"
	"encoding/json"
	"io"
	"io/fs"
	"net/http"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/server/pgwire"
	"github.com/coppicedb/coppice/sql/pgerr"
)

//go:embed assets
var assetFS embed.FS

// Config configures the HTTP endpoint.
type Config struct {
	Cluster *transaction.Cluster
	// Service provides the authentication settings and the session manager.
	Service *pgwire.Service
	History *metrics.Collector
	// AllMetrics serves /metrics to a superuser, and PublicMetrics to anyone else.
	AllMetrics, PublicMetrics http.Handler
	// Host is the host name or address of the configured listen address.
	Host string
	// TrustRemote also accepts roles without a password from remote hosts.
	TrustRemote bool
	// Database is the default database of the model page.
	Database string
}

type handlers struct{ Config }

// New returns the endpoint's handler.
func New(config Config) http.Handler {
	s := &handlers{config}
	assets, _ := fs.Sub(assetFS, "assets") // fails only for a malformed name
	files := http.FileServerFS(assets)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", s.serveMetrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.Handle("GET /", s.requireAuthentication(func(w http.ResponseWriter, r *http.Request, _ *catalog.Role) {
		files.ServeHTTP(w, r)
	}))
	mux.Handle("GET /api/queries", s.requireAuthentication(newJSONHandler(s.listQueries)))
	mux.Handle("GET /api/queries/{id}", s.requireAuthentication(newJSONHandler(s.getQueryPlan)))
	mux.Handle("GET /api/models", s.requireAuthentication(newJSONHandler(s.listModels)))
	mux.Handle("GET /api/model", s.requireAuthentication(newJSONHandler(s.getModel)))
	mux.Handle("GET /debug/cpu-profile", s.requireAuthentication(serveCPUProfile))
	return mux
}

// newJSONHandler returns a handler that writes the result of getResponse as JSON, or its error message as plain text.
func newJSONHandler[T any](getResponse func(*http.Request, *catalog.Role) (T, error)) authenticatedHandler {
	return func(w http.ResponseWriter, r *http.Request, viewer *catalog.Role) {
		body, err := getResponse(r, viewer)
		if err != nil {
			pgErr := pgerr.ConvertError(err)
			http.Error(w, pgErr.Message, chooseHTTPStatus(pgErr.Code))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(body) // fails only if the client has disconnected
	}
}

func chooseHTTPStatus(code pgerr.Code) int {
	switch code {
	case pgerr.UndefinedObject, pgerr.InvalidCatalogName:
		return http.StatusNotFound
	case pgerr.InsufficientPrivilege, pgerr.InvalidAuthorizationSpecification, pgerr.ObjectNotInPrerequisiteState:
		return http.StatusForbidden
	case pgerr.TooManyConnections, pgerr.CannotConnectNow, pgerr.QueryCanceled, pgerr.AdminShutdown:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
