package session

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/planner/explain"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// explainRequest holds the parsed options of an EXPLAIN statement.
type explainRequest struct {
	explain.Options
	analyze bool
}

func parseExplainOptions(stmt *pg.ExplainStmt) (request explainRequest, err error) {
	switches := map[string]bool{}
	for _, node := range stmt.Options {
		option := node.GetDefElem()
		value := option.Arg.GetString_().GetSval()
		if number := option.Arg.GetInteger(); number != nil {
			value = strconv.Itoa(int(number.Ival))
		}
		switch option.Defname {
		case "format":
			request.JSON = value == "json"
			if value == "xml" || value == "yaml" {
				return request, pgerr.NewUnsupported("EXPLAIN in %s", strings.ToUpper(value))
			} else if value != "json" && value != "text" {
				return request, pgerr.New(pgerr.InvalidParameterValue,
					`unrecognized value for EXPLAIN option "format": "%s"`, value).WithPosition(int(option.Location))
			}
		case "analyze", "verbose", "costs", "timing", "summary", "buffers", "wal", "settings":
			on, ok := settings.ParseBool(cmp.Or(value, "on"))
			if !ok {
				return request, pgerr.New(pgerr.SyntaxError, "%s requires a Boolean value", option.Defname)
			}
			switches[option.Defname] = on
		default:
			return request, pgerr.New(pgerr.SyntaxError, `unrecognized EXPLAIN option "%s"`, option.Defname).
				WithPosition(int(option.Location))
		}
	}
	isOn := func(name string, defaultValue bool) bool {
		on, isSpecified := switches[name]
		return on || !isSpecified && defaultValue
	}
	request.analyze = isOn("analyze", false)
	request.Verbose, request.Costs = isOn("verbose", false), isOn("costs", true)
	request.Timing, request.Summary = isOn("timing", request.analyze), isOn("summary", request.analyze)
	if request.Timing && !request.analyze {
		return request, pgerr.New(pgerr.InvalidParameterValue, "EXPLAIN option TIMING requires ANALYZE")
	}
	return request, nil
}

func describeExplainResult(request explainRequest) *RowDescription {
	description := newTextRowDescription("QUERY PLAN")
	if request.JSON {
		description.Columns[0].Type = types.JSON
	}
	return description
}

func (s *Session) executeExplain(st *plancache.Statement, stmt *pg.ExplainStmt, args arguments) (*result, error) {
	request, err := parseExplainOptions(stmt)
	if err != nil {
		return nil, err
	}
	switch st.Node.Node.(type) {
	case *pg.Node_ExecuteStmt:
		return s.executePrepared(st, func(p *preparedStatement, args arguments) (*result, error) {
			return s.explainQuery(p.statement, request, args)
		})
	case *pg.Node_DeclareCursorStmt:
		return s.explainQuery(st.Inner, request, args)
	}
	return s.explainQuery(st, request, args)
}

func (s *Session) explainQuery(st *plancache.Statement, request explainRequest, args arguments) (*result, error) {
	if !st.IsQuery() {
		return nil, pgerr.NewUnsupported("EXPLAIN of this kind of statement")
	}
	var lines []string
	err := s.runStatementWithTempBudget(func(x *execution) error {
		started := time.Now()
		b, query, err := x.planQuery(st, args)
		request.PlanningTime = time.Since(started)
		if err != nil {
			return err
		}
		var stats executionStats
		if request.analyze {
			if err := x.checkWritable(b); err != nil {
				return err
			}
			if stats, err = x.runPlan(s.ctx, b, query, discardBatch); err != nil {
				return err
			}
		}
		if b.IsRestricted(&x.resolver) {
			lines = explain.RenderRestricted(stats.profile, request.Options)
		} else {
			lines = explain.Render(query, stats.profile, request.Options)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.newTextResult("EXPLAIN", describeExplainResult(request), lines), nil
}
