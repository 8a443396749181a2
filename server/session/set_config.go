package session

import (
	"slices"
	"strings"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

func init() {
	setConfigFunction := defineEffectfulFunction(function.NewSignature("set_config", types.Text, types.Text,
		types.Text, types.Bool), evalSetConfig)
	setConfigFunction.Strict, setConfigFunction.ChangesSettings = false, true
	function.Register(
		setConfigFunction,
		markReadsSettings(defineSessionFunction(function.NewSignature("current_setting", types.Text, types.Text),
			function.CanFail, evalCurrentSetting)),
		markReadsSettings(defineSessionFunction(function.NewSignature("current_setting", types.Text, types.Text,
			types.Bool), function.CanFail|function.ReturnsNull, evalCurrentSetting)),
	)
}

// markReadsSettings declares that the result of f depends on a setting, and returns f.
func markReadsSettings(f *function.Scalar) *function.Scalar {
	f.ReadsSettings = true
	return f
}

func evalCurrentSetting(x *execution, args []types.Value) (types.Value, error) {
	state := x.getSettings()
	_, value, err := state.ShowParameter(args[0].Str)
	if missingOK := len(args) > 1 && args[1].Int != 0; missingOK && value == "" {
		return types.Value{Null: err != nil}, nil
	}
	return types.NewStringValue(value), err
}

func evalSetConfig(x *execution, args []types.Value) (types.Value, error) {
	name, value, isLocal := args[0], new(strings.Clone(args[1].Str)), !args[2].Null && args[2].Int != 0
	if name.Null {
		return types.Null, pgerr.New(pgerr.NullValueNotAllowed, "SET requires parameter name")
	}
	if args[1].Null {
		value = nil
	}
	if err := x.session.setParameter(strings.Clone(name.Str), value, isLocal); err != nil {
		return types.Null, err
	}
	x.refreshSettings()
	return evalCurrentSetting(x, args[:1])
}

// refreshSettings copies the session's current settings into the running execution.
func (x *execution) refreshSettings() {
	current := &x.session.settings
	if x.settings == *current {
		return
	}
	x.settingsMu.Lock()
	x.settings = *current
	x.settingsMu.Unlock()
	x.settingChangeCount++
	x.typeEnv.CopySettings(&current.FormatEnv)
	if !slices.Equal(x.resolver.SearchPath, current.SearchPath) {
		x.resolver.SearchPath = current.SearchPath
	}
}

// CountSettingChanges implements function.SettingsHost.
func (x *execution) CountSettingChanges() int { return x.settingChangeCount }
