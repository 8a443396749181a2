package server

import (
	"context"
	"errors"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/server/ddl"
	"github.com/coppicedb/coppice/sql/memory"
)

// openCluster recovers the cluster in config.DataDir, or creates a new one.
func openCluster(config Config, budget *memory.Budget) (cluster *transaction.Cluster, err error) {
	options := transaction.Options{
		Memory: budget,
		Logger: config.Logger,
		Bootstrap: func(tx *transaction.Tx) error {
			if err := ddl.Bootstrap(tx, config.User, config.Database); err != nil {
				return err
			}
			return ddl.SetInitialLocale(tx, config.Locale)
		},
	}
	populate := func(cluster *transaction.Cluster) error {
		if err := setBootstrapPassword(cluster, config.Password); err != nil || config.Initialize == nil {
			return err
		}
		return initializeCluster(config, cluster, budget)
	}
	if config.DataDir != "" && config.Initialize != nil {
		if err := storage.Prepare(config.DataDir, options, populate); err != nil {
			return nil, err
		}
		config.Initialize = nil // the cluster is already initialized
	}
	if config.DataDir == "" {
		cluster, err = transaction.NewCluster(options)
	} else {
		cluster, err = storage.Open(config.DataDir, options)
	}
	if err != nil {
		return nil, err
	}
	if err := populate(cluster); err != nil {
		return nil, errors.Join(err, cluster.Close())
	}
	return cluster, nil
}

// setBootstrapPassword sets the password of the bootstrap superuser, unless it already has one.
func setBootstrapPassword(cluster *transaction.Cluster, password string) error {
	superuser := *cluster.Catalog().FindRole(catalog.BootstrapRole)
	if password == "" || superuser.Password != "" {
		return nil
	}
	var err error
	if superuser.Password, err = ddl.BuildSCRAMVerifier(password); err != nil {
		return err
	}
	session, err := cluster.Connect(catalog.Template0Database)
	if err != nil {
		return err
	}
	defer session.Close()
	tx := session.Begin()
	err = tx.Run(context.Background(), func() error {
		tx.SetCluster(tx.Cluster().Put(&superuser))
		return nil
	})
	if err != nil {
		return err
	}
	return tx.Commit()
}
