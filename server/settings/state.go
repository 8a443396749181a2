package settings

import (
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Isolation is a transaction's isolation level, as SHOW prints it.
type Isolation string

// The isolation levels.
const (
	ReadUncommitted Isolation = "read uncommitted"
	ReadCommitted   Isolation = "read committed"
	RepeatableRead  Isolation = "repeatable read"
	Serializable    Isolation = "serializable"
)

// Characteristics are the modes of one transaction.
type Characteristics struct {
	Isolation            Isolation
	ReadOnly, Deferrable bool
}

// State is a session's settings. Copying it saves them for [State.Restore].
type State struct {
	// Values holds the effective values.
	*Values
	// Current holds the modes of the transaction in progress.
	Current Characteristics
	// sessionValues is Values without the effects of SET LOCAL. initial holds the values that RESET restores.
	sessionValues, initial *Values
}

// NewState returns the state of a session that starts with the given values.
func NewState(initial *Values) State {
	return State{Values: initial, Current: initial.Transaction, sessionValues: initial, initial: initial}
}

// EndTransaction discards the SET LOCAL values and the current transaction's characteristics.
func (s *State) EndTransaction() {
	s.Values, s.Current = s.sessionValues, s.sessionValues.Transaction
}

// Restore undoes every change since saved was copied, except that new custom parameters stay defined.
func (s *State) Restore(saved State) {
	saved.Values, saved.sessionValues = saved.withCustomParameters(s.Values),
		saved.sessionValues.withCustomParameters(s.sessionValues)
	*s = saved
}

// SetCurrentUser changes the current user for the duration of a function call.
func (s *State) SetCurrentUser(user Principal) {
	s.Values = s.withIdentity(s.SessionUser, user, s.getValue(Role))
}

// Set changes a parameter for the session or, if local, until the transaction ends.
func (s *State) Set(d *Definition, value string, local bool) error {
	if d.isCharacteristic() {
		return s.setCharacteristic(d, value)
	}
	changed, err := s.With(d, value)
	if err != nil {
		return err
	}
	switch {
	case !local && s.sessionValues == s.Values:
		s.sessionValues = changed
	case !local:
		s.sessionValues = s.sessionValues.withCanonical(d, changed.getValue(d))
	case d.isCustom():
		s.sessionValues = s.sessionValues.withCustomParameters(changed)
	}
	s.Values = changed
	return nil
}

func (d *Definition) isCharacteristic() bool {
	return d == TransactionIsolation || d == TransactionReadOnly || d == TransactionDeferrable
}

func (s *State) setCharacteristic(d *Definition, value string) error {
	value, err := d.canonicalizeValue(value, "")
	switch {
	case err != nil:
		return err
	case d == TransactionIsolation:
		s.Current.Isolation = Isolation(value)
	case d == TransactionReadOnly:
		s.Current.ReadOnly = value == "on"
	default:
		s.Current.Deferrable = value == "on"
	}
	return nil
}

// GetResetValue returns the value that RESET assigns to d.
func (s *State) GetResetValue(d *Definition) string { return s.initial.getValue(d) }

// ResetAll restores the initial value of every parameter except the identity parameters.
func (s *State) ResetAll() {
	s.Values, s.sessionValues = s.resetValues(s.Values), s.resetValues(s.sessionValues)
}

func (s *State) resetValues(old *Values) *Values {
	return s.initial.withIdentity(old.SessionUser, old.User, old.getValue(Role)).withCustomParameters(old)
}

// withCustomParameters returns v with an empty value for each custom parameter defined only in other: once set, a
// custom parameter stays defined.
func (v *Values) withCustomParameters(other *Values) *Values {
	if v == other {
		return v
	}
	result := v
	for name := range other.assigned {
		if _, known := v.assigned[name]; known || getDefinitionsByName()[name] != nil {
			continue
		}
		if result == v {
			result = v.clone()
		}
		result.assigned[name] = ""
	}
	return result
}

// GetRawValue returns the value of d as in pg_settings.setting: a number is in d.Unit.
func (s *State) GetRawValue(d *Definition) string {
	switch d {
	case TransactionIsolation:
		return string(s.Current.Isolation)
	case TransactionReadOnly:
		return formatBool(s.Current.ReadOnly)
	case TransactionDeferrable:
		return formatBool(s.Current.Deferrable)
	}
	return s.getValue(d)
}

// ShowParameter returns a parameter's canonical name and its value as SHOW prints it.
func (s *State) ShowParameter(name string) (canonicalName, value string, err error) {
	d, err := FindDefinition(name)
	if err != nil {
		return "", "", err
	}
	if _, assigned := s.assigned[strings.ToLower(name)]; d.isCustom() && !assigned {
		return "", "", newUnrecognizedParameterError(name)
	}
	return d.Name, s.FormatValue(d), nil
}

// FormatValue returns a parameter's value as SHOW prints it.
func (s *State) FormatValue(d *Definition) string { return d.formatForShow(s.GetRawValue(d)) }

// CheckSettable returns an error unless a session may change the parameter.
func (d *Definition) CheckSettable(superuser bool) error {
	switch {
	case d.Context == Internal:
		return pgerr.New(pgerr.CantChangeRuntimeParam, `parameter "%s" cannot be changed`, d.Name)
	case d.Context == Startup:
		return pgerr.New(pgerr.CantChangeRuntimeParam,
			`parameter "%s" cannot be changed without restarting the server`, d.Name)
	case d.Context == Superuser && !superuser:
		return pgerr.New(pgerr.InsufficientPrivilege, `permission denied to set parameter "%s"`, d.Name)
	}
	return nil
}
