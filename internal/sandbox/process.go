package sandbox

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"time"
)

// Process is a started sandbox. Its owner ends with Kill, even if it exited by itself.
type Process struct {
	Stdin io.Writer
	// Stdout is untrusted: anything in the sandbox may write to it.
	Stdout io.Reader

	process *os.Process
	pipes   []*os.File
	stderr  lastBytes
	done    chan struct{}
	err     error
}

// Start runs spec. The program dies with this process, however that ends.
func Start(spec Spec) (*Process, error) {
	cmd, err := command(spec)
	if err != nil {
		return nil, err
	}
	defer closeAll(cmd.ExtraFiles...)
	theirStdin, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeAll(theirStdin)
	stdout, theirStdout, err := os.Pipe()
	if err != nil {
		closeAll(stdin)
		return nil, err
	}
	defer closeAll(theirStdout)

	p := &Process{Stdin: stdin, Stdout: stdout, pipes: []*os.File{stdin, stdout}, done: make(chan struct{})}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = theirStdin, theirStdout, &p.stderr, 2*time.Second
	started := make(chan error)
	go func() {
		// The parent-death signal follows the starting thread, so that thread must outlive the program.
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
		closeAll(p.pipes...)
		return nil, fmt.Errorf("start %s: %w", cmd.Path, err)
	}
	p.process = cmd.Process
	return p, nil
}

// Done is closed once the program has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err is how the program exited. It is valid after Done.
func (p *Process) Err() error { return p.err }

// Stderr is the end of what the program wrote there. It is untrusted, and may hold a tenant's text.
func (p *Process) Stderr() []byte { return p.stderr.bytes() }

// Kill ends everything in the sandbox, waits for it and closes the pipes. It may be called again.
func (p *Process) Kill() {
	select {
	case <-p.done:
	default:
		p.killFromInside()
	}
	_ = p.process.Kill()
	<-p.done
	closeAll(p.pipes...)
}

// lastBytes is a writer that keeps only the end of its input.
type lastBytes struct {
	mu   sync.Mutex
	tail []byte
}

func (l *lastBytes) Write(data []byte) (int, error) {
	const keep = 2048
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tail = append(l.tail, data...)
	l.tail = l.tail[max(0, len(l.tail)-keep):]
	return len(data), nil
}

func (l *lastBytes) bytes() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return bytes.Clone(l.tail)
}
