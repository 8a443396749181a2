package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/planner/advice"
	"github.com/coppicedb/coppice/server/session"
	"github.com/coppicedb/coppice/sql/pgerr"
)

type modelList struct {
	Databases []string    `json:"databases"`
	Database  string      `json:"database"`
	Models    []modelName `json:"models"`
}

type modelName struct {
	Schema string `json:"schema"`
	Name   string `json:"name"`
}

// listDatabases returns the sorted names of the databases that viewer can connect to.
func (s *handlers) listDatabases(viewer *catalog.Role) (names []string) {
	cluster := s.Cluster.Catalog()
	for database := range catalog.IterateObjects[*catalog.Database](cluster) {
		if !database.NoConnections &&
			cluster.ResolveAuthority(viewer.OID, database.OID).HasAnyPrivilege(database, catalog.Connect) {
			names = append(names, database.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *handlers) listModels(r *http.Request, viewer *catalog.Role) (modelList, error) {
	list := modelList{
		Databases: s.listDatabases(viewer), Database: cmp.Or(r.FormValue("database"), s.Database),
		Models: []modelName{},
	}
	if r.FormValue("database") == "" && len(list.Databases) > 0 && !slices.Contains(list.Databases, s.Database) {
		list.Database = list.Databases[0]
	}
	err := s.Service.Sessions.RunWithAdvisor(r.Context(), session.Login{User: viewer.Name, Database: list.Database},
		func(_ context.Context, advisor *advice.Advisor) error {
			for _, t := range advisor.ListExaminableRelations() {
				list.Models = append(list.Models, modelName{advisor.GetSchemaName(t), t.Name})
			}
			return nil
		})
	return list, err
}

type model struct {
	*advice.Model
	// Query is empty for a table.
	Query string `json:"query"`
	// Checked is the start time of the validation.
	Checked time.Time `json:"checked"`
}

func (s *handlers) getModel(r *http.Request, viewer *catalog.Role) (m model, err error) {
	m.Checked = time.Now()
	err = s.Service.Sessions.RunWithAdvisor(r.Context(),
		session.Login{User: viewer.Name, Database: r.FormValue("database")},
		func(ctx context.Context, advisor *advice.Advisor) (err error) {
			t, err := advisor.Env.Resolver.ResolveTable(r.FormValue("schema"), r.FormValue("name"))
			if err != nil || !advisor.IsExaminable(t) {
				return pgerr.New(pgerr.UndefinedObject, "There is no such view, or you may not read it.")
			}
			if t.View != nil {
				m.Query = t.View.Query.Text
			}
			m.Model, err = advisor.ExamineWithDependencies(ctx, t)
			return err
		})
	return m, err
}
