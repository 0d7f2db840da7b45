//go:build unix

package local

import (
	"os/exec"
	"syscall"
)

// contain starts cmd so that it and its children die when kill is called, or
// when this process ends, however it ends. They share a process group with a
// shell that kills the group once its input, which only we hold, is closed.
func contain(cmd *exec.Cmd) (kill func(), err error) {
	guard := exec.Command("/bin/sh", "-c", `trap "" HUP; read _; kill -KILL 0`) //nolint:noctx // it must outlive any context
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, err
	}
	kill = func() {
		_ = syscall.Kill(-guard.Process.Pid, syscall.SIGKILL)
		_ = lifeline.Close()
		_ = guard.Wait()
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.Process.Pid}
	if err := cmd.Start(); err != nil {
		kill()
		return nil, err
	}
	return kill, nil
}
