package store

import (
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
)

// These are the SQLSTATE codes that the store acts on. A class is the first two characters of its codes.
const (
	checkViolation        = "23514"
	diskFull              = "53100"
	insufficientPrivilege = "42501"
	invalidName           = "42602"
	lockNotAvailable      = "55P03"
	readOnlyTransaction   = "25006"
	undefinedObject       = "42704"
	uniqueViolation       = "23505"
	unknownDatabase       = "3D000"

	authorizationClass = "28"
	dataCorruptedClass = "XX"
	systemErrorClass   = "58"
)

// hasSQLState reports whether Postgres answered with the given code.
func hasSQLState(err error, code string) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && pgErr.Code == code
}
