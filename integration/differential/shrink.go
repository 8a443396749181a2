package differential

import (
	"context"
	"slices"
	"time"

	"github.com/coppicedb/coppice/planner"
)

// Shrink returns a smaller script whose difference has the same SQLSTATEs, and that difference. It stops at deadline.
func (t *Trial) Shrink(
	ctx context.Context, s *Script, difference *Difference, deadline time.Time,
) (*Script, *Difference) {
	sh := &shrinker{
		trial: t, deadline: deadline, script: s.withSteps(s.steps[:difference.stepIndex+1]), difference: difference,
	}
	for size := -1; size != len(sh.script.String()); {
		size = len(sh.script.String())
		sh.dropSteps(ctx)
		for stepIndex := len(sh.script.steps) - 1; stepIndex >= 0; stepIndex-- {
			sh.enableSwitches(ctx, stepIndex)
			sh.resetThresholds(ctx, stepIndex)
			sh.simplifyStep(ctx, stepIndex)
		}
	}
	return sh.script, sh.difference
}

// hasSameSQLStates reports whether each server has the same SQLSTATE in d as in other.
func (d *Difference) hasSameSQLStates(other *Difference) bool {
	return d.actual.sqlState == other.actual.sqlState && d.expected.sqlState == other.expected.sqlState
}

type shrinker struct {
	trial      *Trial
	deadline   time.Time
	script     *Script
	difference *Difference
}

// tryCandidate replaces sh.script with s if s reproduces the difference at its last step, and reports whether it did.
func (sh *shrinker) tryCandidate(ctx context.Context, s *Script) bool {
	if time.Now().After(sh.deadline) {
		return false
	}
	difference, _, err := sh.trial.Run(ctx, s)
	if err != nil || difference == nil || difference.stepIndex != len(s.steps)-1 ||
		!difference.hasSameSQLStates(sh.difference) {
		return false
	}
	sh.script, sh.difference = s, difference
	return true
}

func (sh *shrinker) dropSteps(ctx context.Context) {
	last := len(sh.script.steps) - 1
	final := sh.script.steps[last]
	for _, firstDropped := range []stepKind{stepWrite, stepEffectWrite, stepGrant, stepQuery} {
		kept := slices.DeleteFunc(slices.Clone(sh.script.steps[:last]), func(st step) bool {
			return st.kind >= firstDropped
		})
		if sh.tryCandidate(ctx, sh.script.withSteps(append(kept, final))) {
			break
		}
	}
	for _, span := range []int{32, 8, 1} {
		for end := len(sh.script.steps) - 1; end >= span; end -= span {
			sh.tryCandidate(ctx, sh.script.withSteps(slices.Delete(slices.Clone(sh.script.steps), end-span, end)))
		}
	}
}

func (sh *shrinker) enableSwitches(ctx context.Context, stepIndex int) {
	for _, s := range planner.ListSwitches() {
		if st := sh.script.steps[stepIndex]; st.disabled&s.Bit != 0 {
			st.disabled &^= s.Bit
			sh.tryCandidate(ctx, sh.script.withReplacedStep(stepIndex, st))
		}
	}
}

// simplifyStep deletes or zeroes spans of the choices of step stepIndex, longest spans first.
func (sh *shrinker) simplifyStep(ctx context.Context, stepIndex int) {
	tryChoices := func(choices []int) bool {
		st := sh.script.steps[stepIndex]
		originalSQL := sh.script.buildSQL(st)
		st.choices = choices
		return len(sh.script.buildSQL(st)) < len(originalSQL) &&
			sh.tryCandidate(ctx, sh.script.withReplacedStep(stepIndex, st))
	}
	for _, span := range []int{64, 16, 8, 4, 3, 2, 1} {
		for start := 0; start < len(sh.script.steps[stepIndex].choices); start += max(span/4, 1) {
			choices := sh.script.steps[stepIndex].choices
			end := min(start+span, len(choices))
			if !tryChoices(slices.Concat(choices[:start], choices[end:])) {
				tryChoices(slices.Concat(choices[:start], make([]int, end-start), choices[end:]))
			}
		}
	}
}
