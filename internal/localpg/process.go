package localpg

import (
	"errors"
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"strconv"
	"syscall"
)

// serverAccount is who the server runs as. It is nil, meaning this user, except for root, which PostgreSQL refuses.
func serverAccount() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	// nobody comes last because root's sandboxes run as nobody.
	for _, name := range []string{"postgres", "daemon", "nobody"} {
		account, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
		gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
		return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
	}
	return nil, errors.New("PostgreSQL does not run as root: add a user for it with `useradd --system postgres`")
}

// command prepares a PostgreSQL program that sees none of the gateway's environment. It has its own session,
// so a terminal's Ctrl-C reaches only the gateway, which still needs the database while it drains.
func command(account *syscall.Credential, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C", "TZ=UTC"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: account, Setsid: true}
	return cmd
}

// process is a running child that cannot outlive the gateway.
type process struct {
	*os.Process
	exited chan struct{}
	err    error // set before exited is closed
}

// spawn starts cmd. The kernel sends it onOrphan when the gateway ends, even by SIGKILL.
func spawn(cmd *exec.Cmd, onOrphan syscall.Signal) (*process, error) {
	cmd.SysProcAttr.Pdeathsig = onOrphan
	p := &process{exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The signal comes when the parent thread ends, so that thread is kept for the child's whole life.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	p.Process = cmd.Process
	return p, nil
}

// end sends signal and waits for the exit.
func (p *process) end(signal syscall.Signal) {
	_ = p.Signal(signal) // fails only if it has exited
	<-p.exited
}
