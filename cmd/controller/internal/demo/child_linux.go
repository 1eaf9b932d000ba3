package demo

import (
	"os/exec"
	"syscall"
)

// dieWithParent covers the exits that run no clean-up, such as SIGKILL.
func dieWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
