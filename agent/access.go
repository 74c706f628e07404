package agent

import "slices"

// Access is how much of its workspace and sandbox a session's native tools may use.
type Access string

// Access levels, each including the one before.
const (
	AccessNone  Access = "none"
	AccessRead  Access = "read"
	AccessWrite Access = "write"
	AccessFull  Access = "full"
)

var accessOrder = []Access{AccessNone, AccessRead, AccessWrite, AccessFull}

// Valid reports whether a is one of the four levels.
func (a Access) Valid() bool { return slices.Contains(accessOrder, a) }

// Includes reports whether a grants everything that other does.
func (a Access) Includes(other Access) bool {
	return slices.Index(accessOrder, a) >= slices.Index(accessOrder, other)
}
