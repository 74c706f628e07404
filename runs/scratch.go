package runs

import (
	"context"
	"syscall"

	"tollgate/agent"
	"tollgate/internal/fault"
)

// minScratchBytes is room for a few runtimes' homes.
const minScratchBytes = 4 << 20

func checkScratch(dir string) error {
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) == nil && (disk.Bavail*uint64(disk.Bsize) < minScratchBytes || disk.Files > 0 && disk.Ffree == 0) {
		return fault.ScratchFull
	}
	return nil
}

// scratchSweep ends the local runs while the scratch disk is full. A runtime that cannot write its conversation says nothing, and hangs.
type scratchSweep struct {
	dir   string
	local *localRuns
}

func (s scratchSweep) sweep(context.Context) error {
	if checkScratch(s.dir) != nil {
		for _, runID := range s.local.ids() {
			s.local.stop(runID, &agent.Stop{Subtype: agent.ErrorRuntime, Reason: fault.ScratchFull.Message})
		}
	}
	return nil
}
