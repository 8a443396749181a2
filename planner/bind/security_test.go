package bind

import (
	"reflect"
	"testing"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/pgerr"
)

func TestRunAsRestoresRoleAfterError(t *testing.T) {
	const outerOwner, innerOwner catalog.OID = 10, 11
	var c securityContext
	c.runAs(outerOwner, func() {
		var err error
		func() {
			defer catchError(&err)
			c.runAs(innerOwner, func() { throwErrorAt(0, pgerr.SyntaxError, "injected error") })
		}()
		if err == nil || c.role != outerOwner {
			t.Errorf("got role %d and error %v, expected role %d and the injected error", c.role, err, outerOwner)
		}
	})
	if c.role != currentUser {
		t.Errorf("got role %d after runAs, expected the current user", c.role)
	}
}

func TestFunctionBodyRunsAsCurrentUser(t *testing.T) {
	const viewOwner catalog.OID = 10
	viewTable, bodyTable := &catalog.Table{OID: 1}, &catalog.Table{OID: 2}
	viewRequirement := catalog.PrivilegeRequirement{Role: viewOwner, Object: viewTable.OID, Privilege: catalog.Select}
	bodyRequirement := catalog.PrivilegeRequirement{Role: currentUser, Object: bodyTable.OID, Privilege: catalog.Select}
	var c securityContext
	assertRequirements := func(expected ...catalog.PrivilegeRequirement) {
		t.Helper()
		if got := c.listRequirements(); !reflect.DeepEqual(got, expected) {
			t.Errorf("got requirements %v, expected %v", got, expected)
		}
	}
	c.runAs(viewOwner, func() {
		c.addRelation(&rangeTableEntry{table: viewTable})
		c.runFunctionBody(func() {
			c.addRelation(&rangeTableEntry{table: bodyTable})
			assertRequirements(bodyRequirement)
		})
		c.addRelation(&rangeTableEntry{table: viewTable})
	})
	assertRequirements(viewRequirement, bodyRequirement, viewRequirement)
}
