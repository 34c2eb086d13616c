package e2e

import (
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// withoutLandlock makes the processes that this goroutine starts see a kernel that has none.
func withoutLandlock(t *testing.T) {
	runtime.LockOSThread() // for good, so that the thread ends with the test
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Skipf("there is no seccomp here: %v", errno)
	}
}

func TestAgentsRunUnconfinedOnlyByChoice(t *testing.T) {
	t.Parallel()
	withoutLandlock(t)
	u := newUser(t)
	const agents = "agents: {script: {command: touch work}}\n"
	u.write("../home/.config/orch/config.yaml", agents)
	dispatch := []string{"dispatch", "--agent", "script", "--prompt", "Work", "--wait"}

	refused := u.run("orch", dispatch...)
	if wantText(t, refused.stderr, "no working sandbox", "Landlock", "sandbox: {enabled: false}"); refused.exit != 3 {
		t.Errorf("exit status %d, want 3", refused.exit)
	}
	u.wantGit("refs/heads/main\n", "for-each-ref", "--format=%(refname)")
	wantText(t, u.run("orch", "doctor").stdout, "no working sandbox")
	wantText(t, u.run("orch", "dispatch", "--command", "true", "--wait").stderr, "runs with no sandbox", "done")

	u.write("../home/.config/orch/config.yaml", agents+"sandbox: {enabled: false}\n")
	u.must("orch", dispatch...)
}
