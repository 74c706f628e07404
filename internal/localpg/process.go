package localpg

import (
	"errors"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"

	"tollgate/internal/child"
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

// spawn starts cmd. The kernel sends it onOrphan when the gateway ends, even by SIGKILL.
func spawn(cmd *exec.Cmd, onOrphan syscall.Signal) (*child.Process, error) {
	cmd.SysProcAttr.Pdeathsig = onOrphan
	return child.Start(cmd)
}
