package datadir

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

func TestSyncWritesDirtyPages(t *testing.T) {
	dir := OpenUnlocked(t.TempDir())
	// Concurrent syncs use both the asynchronous and the blocking system call.
	var group errgroup.Group
	for number := range 4 {
		group.Go(func() error {
			return WriteFile(dir, fmt.Sprint(number), func(f File) error {
				for page := range int64(50) {
					if _, err := f.WriteAt([]byte{1}, page*4096); err != nil {
						return err
					}
					if err := f.Sync(); err != nil {
						return err
					}
					// Cachestat requires Linux 6.5.
					var pages unix.Cachestat_t
					err := unix.Cachestat(uint(f.(osFile).Fd()), new(unix.CachestatRange), &pages, 0)
					if err == nil && pages.Dirty+pages.Writeback > 0 {
						return fmt.Errorf("after Sync the page cache has %+v, expected no unwritten page", pages)
					}
				}
				return nil
			})
		})
	}
	if err := group.Wait(); err != nil {
		t.Error(err)
	}
}

func TestSyncReportsErrors(t *testing.T) {
	in, out, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	defer out.Close()
	if err := (osFile{out}).Sync(); !errors.Is(err, syscall.EINVAL) {
		t.Errorf("Sync of a pipe returned %v, expected EINVAL", err)
	}
}
