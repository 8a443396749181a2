package client

import (
	"cmp"
	"fmt"
	"os"
	"strings"
)

// Account is the superuser and the first database of a new cluster.
type Account struct{ User, Password, Database string }

// ReadInitialAccount reads POSTGRES_USER, POSTGRES_PASSWORD and POSTGRES_DB, with the defaults of the postgres
// container image.
func ReadInitialAccount() (a Account, err error) {
	for name, field := range map[string]*string{
		"POSTGRES_USER": &a.User, "POSTGRES_PASSWORD": &a.Password, "POSTGRES_DB": &a.Database,
	} {
		if *field, err = readSecretEnv(name); err != nil {
			return a, err
		}
	}
	a.User = cmp.Or(a.User, "postgres")
	a.Database = cmp.Or(a.Database, a.User)
	return a, nil
}

// readSecretEnv returns the environment variable name, or the contents of the file whose path is in name_FILE.
func readSecretEnv(name string) (string, error) {
	value, file := os.Getenv(name), os.Getenv(name+"_FILE")
	switch {
	case file == "":
		return value, nil
	case value != "":
		return "", fmt.Errorf("both %s and %s_FILE are set", name, name)
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("%s_FILE: %w", name, err)
	}
	return strings.TrimRight(string(content), "\r\n"), nil
}
