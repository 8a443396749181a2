package differential

import (
	"fmt"
	"slices"
	"strings"
)

// association describes the association _r that each table and view declares.
type association struct {
	cardinality, target string
	// condition is a format string whose arguments are the target's name and the source's name.
	condition string
	// filter is a format string whose argument is the target's name.
	filter string
}

func (s *Script) declareAssociations(t *choiceSequence) {
	declare := func(name string, targets []string) {
		s.associations[name] = association{
			cardinality: pickOption(t, "MANY TO ONE", "MANY TO ONE", "MANY TO EXACT ONE", "ONE TO MANY", ""),
			target:      pickOption(t, targets...),
			condition: pickOption(t, "%s.k = %s.a", "%s.k = %s.a", "%s.k = %s.a", "%s.k = %s.b",
				"%s.k = %s.b", "%s.a = %s.b",
				"%[1]s.k = %[2]s.a AND %[1]s.s = %[2]s.s", "%s.s = %s.s"),
			filter: pickOption(t, "", "", "", "%s.b < 4", "%s.s = 'x'"),
		}
	}
	targets := []string{"t1", "t2", "t3"}
	for table := range tableCount {
		declare(getTableName(table), targets)
	}
	for view := range viewCount {
		declare(getViewName(view), targets)
		if !s.isLarge(getViewName(view)) {
			targets = append(targets, getViewName(view))
		}
	}
}

// formatAssociationClause returns the WITH ASSOCIATIONS clause of the table or view name.
func (s *Script) formatAssociationClause(name string) string {
	a := s.associations[name]
	text := fmt.Sprintf("%s JOIN %s AS _r ON %s", a.cardinality, a.target, a.formatJoinCondition(name, "_r", ""))
	if a.filter != "" {
		text += " WITH DEFAULT FILTER " + fmt.Sprintf(a.filter, "_r")
	}
	return formatDialectVariants(" WITH ASSOCIATIONS ("+text+")", "")
}

// formatJoinCondition returns the association's join condition in standard SQL, for the aliases source and target.
func (a association) formatJoinCondition(source, target, filter string) string {
	on := fmt.Sprintf(a.condition, target, source)
	if filter != "" {
		on += " AND " + fmt.Sprintf(filter, target)
	}
	return on
}

// pathStep is one step of an association path, with its optional filter.
type pathStep struct {
	// pathSyntax is the step's text in an association path. aliasSuffix is appended to the join alias in standard SQL.
	pathSyntax, aliasSuffix string
	filter                  string
}

func (g *generator) pickPathStep(a association) pathStep {
	switch g.drawChoice(6) {
	case 4:
		return pathStep{"_r[b > 1]", "_b", "%s.b > 1"}
	case 5:
		return pathStep{"_r[1: s = 'y']", "_s", "%s.s = 'y'"}
	}
	return pathStep{"_r", "_r", a.filter}
}

// pathJoin is the standard SQL join that is equivalent to a path step.
type pathJoin struct{ alias, join string }

// pickColumn returns a reference to the column name of a FROM item of s, possibly through an association path of up to
// two steps.
func (g *generator) pickColumn(s *scope, name string) string {
	entry := pickOption(g.choiceSequence, s.items...)
	if entry.isSecured && (name == "a" || name == "b") && !g.drawOneIn(3) {
		return g.buildLeakProbe(entry.alias + "." + name)
	}
	associationPath, alias, relation := entry.alias, entry.alias, entry.relation
	for steps := 0; s.paths != nil && relation != "" && steps < 2 && g.drawOneIn(6); steps++ {
		a := g.script.associations[relation]
		step := g.pickPathStep(a)
		targetAlias := alias + step.aliasSuffix
		join := pathJoin{
			targetAlias, fmt.Sprintf(" LEFT JOIN %s AS %s ON %s", a.target, targetAlias,
				a.formatJoinCondition(alias, targetAlias, step.filter)),
		}
		if !slices.Contains(*s.paths, join) {
			*s.paths = append(*s.paths, join)
		}
		associationPath, alias, relation = associationPath+"."+step.pathSyntax, targetAlias, a.target
	}
	if associationPath == alias {
		return alias + "." + name
	}
	return formatDialectVariants(associationPath, alias) + "." + name
}

// formatPathJoins returns the joins that the standard dialect of sql requires for its association paths.
func formatPathJoins(paths []pathJoin, sql string) string {
	joins := ""
	for _, pathJoin := range slices.Backward(paths) {
		if strings.Contains(sql, pathJoin.alias+variantClose) || strings.Contains(joins, pathJoin.alias+".") {
			joins = pathJoin.join + joins
		}
	}
	return formatDialectVariants("", joins)
}

func (g *generator) buildExistsPath(entry fromItem) string {
	a := g.script.associations[entry.relation]
	step := g.pickPathStep(a)
	associationPath, from := entry.alias+"."+step.pathSyntax, a.target+" AS far"
	if g.drawOneIn(3) {
		next := g.script.associations[a.target]
		second := g.pickPathStep(next)
		associationPath += "." + second.pathSyntax
		from += fmt.Sprintf(" JOIN %s AS further ON %s", next.target,
			next.formatJoinCondition("far", "further", second.filter))
	}
	return "EXISTS " + formatDialectVariants(associationPath,
		fmt.Sprintf("(SELECT FROM %s WHERE %s)", from, a.formatJoinCondition(entry.alias, "far", step.filter)))
}

// buildFromPathSubquery returns a subquery with an association path in its FROM clause.
func (g *generator) buildFromPathSubquery(table string) string {
	a := g.script.associations[table]
	step := g.pickPathStep(a)
	semiJoin := fmt.Sprintf("%s AS far WHERE EXISTS (SELECT FROM %s AS near WHERE near.b > 1 AND %s)", a.target, table,
		a.formatJoinCondition("near", "far", step.filter))
	return "(SELECT * FROM " + formatDialectVariants(table+"[b > 1]:"+step.pathSyntax+" AS far", semiJoin) + ")"
}
