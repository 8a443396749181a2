// Command recipes is the skeleton into which a test puts a Go recipe.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/jackc/pgx/v5"
	_ "github.com/lib/pq"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
)

// No recipe uses all of the packages.
var _ = []any{context.Background, sql.Open, pgx.Connect, postgres.Open, gorm.Open}

func main() {
	name, err := recipe()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(name)
}

func recipe() (name string, err error) {
	panic("the recipe goes here")
}
