package client

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Status is a server's state. Its number is pg_isready's exit status.
type Status int

// The results of Ping.
const (
	Accepting Status = iota
	Rejecting
	NoResponse
)

func (s Status) String() string {
	return [...]string{"accepting connections", "rejecting connections", "no response"}[s]
}

// Ping returns the server's status. It needs no valid credentials: an authentication error counts as Accepting.
func Ping(ctx context.Context, config *pgconn.Config) Status {
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err == nil {
		_ = conn.Close(ctx) // the status is already determined
		return Accepting
	}
	switch pgErr, isServerError := errors.AsType[*pgconn.PgError](err); {
	case !isServerError:
		return NoResponse
	case pgErr.Code == string(pgerr.CannotConnectNow):
		return Rejecting
	}
	return Accepting
}
