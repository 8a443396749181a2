package session

import "github.com/coppicedb/coppice/sql/pgerr"

// Notify sends the message of a function's RAISE to the client.
func (x *execution) Notify(severity string, message *pgerr.Error) {
	switch Severity(severity) {
	case Warning:
		message.Code = pgerr.Warning
		x.session.sendWarning(message)
	case Notice:
		x.session.sendNotice(message)
	default: // INFO is sent regardless of client_min_messages
		x.session.client.SendReport(Severity(severity), message, x.session.text)
	}
}
