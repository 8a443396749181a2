package settings

import "github.com/coppicedb/coppice/sql/types"

// Principal is a snapshot of a role, taken when the session switched to it. OID remains valid after a rename.
type Principal struct {
	OID       types.OID
	Name      string
	Superuser bool
}

// WithSessionUser returns a copy in which user is both the session user and the current user, and role is none.
func (v *Values) WithSessionUser(user Principal) *Values { return v.withIdentity(user, user, NoRole) }

// withIdentity returns a copy of v with the given identity. The caller may modify the copy.
func (v *Values) withIdentity(sessionUser, user Principal, role string) *Values {
	c := v.clone()
	c.SessionUser, c.User = sessionUser, user
	c.assigned[SessionAuthorization.Name], c.assigned[Role.Name] = sessionUser.Name, role
	c.assigned[IsSuperuser.Name] = formatBool(user.Superuser)
	return c
}

// SetSessionUser implements SET SESSION AUTHORIZATION. The caller checks privileges.
func (s *State) SetSessionUser(user Principal, local bool) {
	s.Values = s.WithSessionUser(user)
	if !local {
		s.sessionValues = s.sessionValues.WithSessionUser(user)
	}
}

// SetRole implements SET ROLE. The caller checks privileges. The zero Principal means NONE.
func (s *State) SetRole(role Principal, local bool) {
	applyRole := func(v *Values) *Values {
		if role == (Principal{}) {
			return v.WithSessionUser(v.SessionUser)
		}
		return v.withIdentity(v.SessionUser, role, role.Name)
	}
	s.Values = applyRole(s.Values)
	if !local {
		s.sessionValues = applyRole(s.sessionValues)
	}
}
