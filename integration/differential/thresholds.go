package differential

import (
	"context"
	"math/rand/v2"
	"reflect"

	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/engine/tuning/tuningtest"
)

// assignThresholds assigns random executor thresholds to 3/4 of the steps, so that small tables exercise the algorithms
// for large inputs. It uses a separate random stream, so adding a threshold does not change any seed's statements.
func (s *Script) assignThresholds(seed uint64) {
	random := rand.New(rand.NewPCG(seed, 1))
	for i := range s.steps {
		if random.IntN(4) > 0 {
			s.steps[i].thresholds = tuningtest.Generate(random.Uint64())
		}
	}
}

// resetThresholds restores the default of each threshold of step stepIndex that the difference does not depend on.
func (sh *shrinker) resetThresholds(ctx context.Context, stepIndex int) {
	tryThresholds := func(thresholds *tuning.Thresholds) bool {
		st := sh.script.steps[stepIndex]
		st.thresholds = thresholds
		return sh.tryCandidate(ctx, sh.script.withReplacedStep(stepIndex, st))
	}
	if sh.script.steps[stepIndex].thresholds == nil || tryThresholds(nil) {
		return
	}
	for field, defaultValue := range reflect.ValueOf(*tuning.Default()).Fields() {
		candidate := *sh.script.steps[stepIndex].thresholds
		if value := reflect.ValueOf(&candidate).Elem().FieldByIndex(field.Index); !value.Equal(defaultValue) {
			value.Set(defaultValue)
			tryThresholds(&candidate)
		}
	}
}
