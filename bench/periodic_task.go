package main

import (
	"context"
	"sync/atomic"
	"time"
)

// periodicTask calls a function at a fixed interval in a goroutine until it is stopped. Its methods are no-ops on a nil
// receiver.
type periodicTask struct {
	paused atomic.Bool
	cancel context.CancelFunc
	done   chan error
}

func startPeriodicTask(ctx context.Context, interval time.Duration, step func(i int) error) *periodicTask {
	m := &periodicTask{done: make(chan error, 1)}
	ctx, m.cancel = context.WithCancel(ctx)
	go func() {
		var err error
		for i, tick := 0, time.Tick(interval); err == nil && ctx.Err() == nil; <-tick {
			if !m.paused.Load() {
				err = step(i)
				i++
			}
		}
		m.done <- err
	}()
	return m
}

func (m *periodicTask) pause() {
	if m != nil {
		m.paused.Store(true)
	}
}

func (m *periodicTask) resume() {
	if m != nil {
		m.paused.Store(false)
	}
}

// stop cancels the task, waits for it, and returns the error of the failed step, if any.
func (m *periodicTask) stop() error {
	if m == nil {
		return nil
	}
	m.cancel()
	return <-m.done
}
