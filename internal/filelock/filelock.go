// Package filelock excludes other processes with flock(2), which the kernel releases when the holder dies.
package filelock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// ErrHeld means that someone else holds the lock.
var ErrHeld = errors.New("lock is held")

// Lock is a held lock. A child process that inherits File shares it, and keeps it after File is closed here.
type Lock struct{ File *os.File }

// Try takes the lock at path, creating the file if needed, or returns ErrHeld.
func Try(path string) (Lock, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return Lock{}, err
	}
	return take(file, syscall.LOCK_NB)
}

// Folder locks an existing folder, waiting for it as long as it takes.
func Folder(path string) (Lock, error) { return folder(path, 0) }

// TryFolder locks an existing folder, or returns ErrHeld.
func TryFolder(path string) (Lock, error) { return folder(path, syscall.LOCK_NB) }

func folder(path string, flags int) (Lock, error) {
	file, err := os.Open(path)
	if err != nil {
		return Lock{}, err
	}
	return take(file, flags)
}

func take(file *os.File, flags int) (Lock, error) {
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|flags); err != nil {
		file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return Lock{}, ErrHeld
		}
		return Lock{}, fmt.Errorf("lock %s: %w", file.Name(), err)
	}
	return Lock{file}, nil
}

// Wait takes the lock at path as soon as it is free. If ctx ends first, the error is both ErrHeld and ctx's.
func Wait(ctx context.Context, path string) (Lock, error) {
	for {
		lock, err := Try(path)
		if !errors.Is(err, ErrHeld) {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return Lock{}, fmt.Errorf("%s: %w: %w", path, ErrHeld, ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Release frees the lock at once, for every process that shares it.
func (l Lock) Release() {
	// Closing alone is not enough: a child between fork and exec holds a copy of the descriptor.
	_ = syscall.Flock(int(l.File.Fd()), syscall.LOCK_UN)
	l.File.Close()
}
