package session

import (
	"context"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/engine/exec"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/advice"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

const adviceRelation = "model_advice"

func init() {
	system.Register(system.Relation{Schema: catalog.CoppiceSchema, Name: adviceRelation,
		Columns: `schema text, view text, kind text,
		subject text, problem text, fix text, row_count int8, sample_key text`},
		func(host system.Host) ([]adviceRow, error) { return host.(*execution).listAdviceRows() })
}

type adviceRow struct {
	Schema, View, Kind, Subject, Problem, Fix, SampleKey string
	RowCount                                             *int64
}

func isAdviceRelation(table *catalog.Table) bool {
	return table.Schema == catalog.CoppiceSchema && table.Name == adviceRelation
}

func (x *execution) listAdviceRows() (rows []adviceRow, err error) {
	advisor := x.newAdvisor()
	for _, t := range advisor.ListExaminableRelations() {
		model, err := advisor.Examine(x.env.Ctx, t)
		if err != nil {
			return nil, err
		}
		for _, f := range model.Findings {
			row := adviceRow{
				advisor.GetSchemaName(t), t.Name, string(f.Kind), f.Subject, f.Problem, f.Fix, f.SampleKey, nil,
			}
			if f.Kind == advice.BrokenDeclaration {
				row.RowCount = new(f.Rows)
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// newAdvisor returns an advisor that reads the statement's snapshot. Its queries are not recorded in the history, and
// it prunes joins and inlines functions regardless of the settings.
func (x *execution) newAdvisor() *advice.Advisor {
	bindEnv := x.newBindEnv()
	bindEnv.KeepJoins, bindEnv.DisableInlining = false, false
	return &advice.Advisor{
		Env: bindEnv, Statistics: exec.NewStatisticsProvider(&x.env),
		OnViolation: x.session.manager.config.Metrics.CountBrokenDeclaration,
		Run: func(ctx context.Context, q *plan.Query, emit emitter) error {
			env := x.env
			env.Ctx, env.Profile = ctx, nil
			env.ReadSystem = func(table *catalog.Table, attrs []catalog.Attr) (*vector.Batch, error) {
				if isAdviceRelation(table) {
					return nil, pgerr.NewUnsupported("advice on a join that reads the advice")
				}
				return x.readSystemRelation(table, attrs)
			}
			_, err := exec.Run(q, &env, emit)
			return err
		},
	}
}

// declarationCheckTimeout bounds the time that CREATE VIEW spends validating declarations against the data.
const declarationCheckTimeout = 3 * time.Second

// CheckDeclarations implements ddl.Session.
func (d *ddlContext) CheckDeclarations(view *catalog.Table) error {
	if d.session.settings.SuppressNotices {
		return nil
	}
	checkTimeout := declarationCheckTimeout
	if timeout := d.session.settings.StatementTimeout; timeout > 0 {
		checkTimeout = min(checkTimeout, timeout/2)
	}
	findings, err := d.newExecution().newAdvisor().CheckDeclarations(d.session.ctx, view, checkTimeout)
	if err != nil {
		return err
	}
	for _, f := range findings {
		notice := pgerr.New(pgerr.SuccessfulCompletion, `the data breaks the declaration of "%s" in view "%s"`,
			f.Subject, view.Name).WithHint("%s", f.Fix)
		if f.Kind == advice.Unchecked {
			notice = pgerr.New(pgerr.SuccessfulCompletion, `the declaration of "%s" in view "%s" was not checked`,
				f.Subject, view.Name).
				WithHint("coppice.model_advice allows more time.")
		}
		if f.SampleKey != "" {
			f.Problem += " One key is " + f.SampleKey + "."
		}
		d.session.sendNotice(notice.WithDetail("%s", f.Problem))
	}
	return nil
}

// RunWithAdvisor calls callback in a temporary session, which ends when callback returns or ctx is cancelled. The
// caller must have authenticated login.
func (manager *Manager) RunWithAdvisor(
	ctx context.Context, login Login, callback func(context.Context, *advice.Advisor) error,
) error {
	s, err := manager.OpenSession(discardingClient{}, login)
	if err != nil {
		return err
	}
	defer s.Close()
	defer context.AfterFunc(ctx, func() { s.terminate(pgerr.ConvertError(ctx.Err())) })()
	return s.HandleMessage(func() error {
		s.reportQueryStart("-- model advice for the web pages")
		s.beginImplicitTransaction()
		return s.runStatementWithTempBudget(func(x *execution) error { return callback(s.ctx, x.newAdvisor()) })
	})
}

// discardingClient is the client of a session that runs no statement. It discards notices.
type discardingClient struct{ Client }

func (discardingClient) SendReport(Severity, *pgerr.Error, string) {}

func (discardingClient) Interrupt() {}
