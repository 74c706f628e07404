// Package child starts a process that has a parent-death signal.
package child

import (
	"os"
	"os/exec"
	"runtime"
)

// Process is a started child.
type Process struct {
	*os.Process
	done chan struct{}
	err  error
}

// Start starts cmd and waits for it in the background. The kernel sends the parent-death signal when the starting
// thread ends, not the program, so that thread is kept for the child's whole life.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{done: make(chan struct{})}
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	p.Process = cmd.Process
	return p, nil
}

// Done is closed once the child has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err is how the child exited. It is valid after Done.
func (p *Process) Err() error { return p.err }

// End sends signal and waits for the exit.
func (p *Process) End(signal os.Signal) {
	_ = p.Signal(signal) // It fails only if the child has exited.
	<-p.done
}
