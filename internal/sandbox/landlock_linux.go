package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"orch/internal/work"
)

// The versions of Landlock's ABI that brought what orch uses. See landlock(7).
const (
	abiRefer    = 2 // without it no file can be renamed into another folder, which git does
	abiTruncate = 3
	abiScopes   = 6
	abiSockets  = 9
)

const (
	readRights   = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE
	fileRights   = readRights | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	deviceRights = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK // granted nowhere
	writeRights  = fileRights | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_MAKE_DIR |
		unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO |
		unix.LANDLOCK_ACCESS_FS_MAKE_SYM | unix.LANDLOCK_ACCESS_FS_REFER
)

var abi = sync.OnceValues(func() (int, error) {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0, fmt.Errorf("the kernel offers no Landlock (%w); that takes Linux 5.19 or newer, with it turned on", errno)
	}
	if version < abiRefer {
		return 0, errors.New("the kernel's Landlock is too old; orch needs that of Linux 5.19")
	}
	return int(version), nil
})

// rules is a ruleset. It is bound to files and not to their paths, so stamp says which files those were.
type rules struct {
	file    *os.File
	handled uint64
	stamp   string
}

func newRules() (r rules, err error) {
	version, err := abi()
	if err != nil {
		return r, err
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: writeRights | deviceRights}
	if version < abiTruncate {
		attr.Handled_access_fs &^= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if version >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if version < abiSockets {
		attr.Handled_access_fs &^= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return r, fmt.Errorf("cannot make a Landlock ruleset: %w", errno)
	}
	return rules{file: os.NewFile(fd, "landlock"), handled: attr.Handled_access_fs}, nil
}

// grant gives the rights to all at or below path, but for the exceptions. Landlock can only allow, so a folder
// that holds an exception is granted an entry at a time. What cannot be granted stays denied.
func (r rules) grant(path string, rights uint64, exceptions []string) {
	exceptions = slices.DeleteFunc(slices.Clone(exceptions), func(e string) bool { return !work.Under(e, path) })
	if len(exceptions) == 0 {
		r.add(unix.AT_FDCWD, path, rights)
		return
	}
	if slices.Contains(exceptions, path) {
		return
	}
	dir, err := os.Open(path)
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	mixed := map[string]bool{} // entries that are an exception, or hold one
	for _, exception := range exceptions {
		name, _, _ := strings.Cut(strings.TrimPrefix(exception[len(path):], "/"), "/")
		mixed[name] = true
	}
	// Each entry takes three system calls, and /tmp can hold thousands, so they are spread over the cores.
	var adding sync.WaitGroup
	defer adding.Wait()
	fd := int(dir.Fd())
	for batch := range slices.Chunk(names, max(128, len(names)/4+1)) {
		adding.Go(func() {
			for _, name := range batch {
				if mixed[name] {
					r.grant(filepath.Join(path, name), rights, exceptions)
				} else {
					r.add(fd, name, rights)
				}
			}
		})
	}
}

// add follows no last symlink: what that leads to is judged where it lies.
func (r rules) add(dir int, path string, rights uint64) {
	fd, err := unix.Openat(dir, path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	for _, rights := range []uint64{rights, rights & fileRights} { // only a folder takes them all
		attr := unix.LandlockPathBeneathAttr{Allowed_access: rights & r.handled, Parent_fd: int32(fd)}
		if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.file.Fd(), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&attr)), 0, 0, 0); errno == 0 {
			return
		}
	}
}

func (p Policy) compile() (rules, error) {
	r, err := newRules()
	if err != nil {
		return r, err
	}
	root, unreadable := os.Geteuid() == 0, p.unreadable()
	if root { // it could read a disk itself
		unreadable = append(unreadable, "/dev")
	}
	for _, path := range append([]string{"/"}, p.Read...) {
		r.grant(path, readRights, unreadable)
	}
	for _, path := range p.Shown {
		r.grant(path, readRights, nil)
	}
	for _, path := range p.Own {
		r.grant(path, writeRights, nil)
	}
	for _, path := range slices.Concat(p.Write, []string{"/dev/shm"}) {
		r.grant(path, writeRights, p.unwritable())
	}
	for _, path := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"} {
		r.grant(path, fileRights, nil)
	}
	if !root { // a browser sets up its own sandbox there; root could also reach the kernel's settings
		r.grant("/proc", fileRights, nil)
	}
	for _, path := range []string{"/run/systemd/resolve", "/run/systemd/userdb", "/run/nscd"} { // names of hosts and users
		r.grant(path, unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX, nil)
	}
	return r, nil
}

// stamp changes when a tree is made anew, or when a file in the home folder, such as .gitconfig, is replaced.
func (p Policy) stamp() string {
	var stamp []byte
	var stat unix.Stat_t
	for _, path := range p.Own {
		_ = unix.Stat(path, &stat)
		stamp = fmt.Append(stamp, stat.Ino, " ")
	}
	_ = unix.Stat(p.Home, &stat)
	return string(fmt.Append(stamp, stat.Mtim))
}

// Confine calls start, which starts the process, on a thread that is confined first.
func (b *Box) Confine(argv []string, start func(argv []string) error) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if stamp := b.policy.stamp(); b.rules.stamp != stamp {
		b.rules.close()
		if b.rules, err = b.policy.compile(); err != nil {
			return err
		}
		b.rules.stamp = stamp
	}
	return b.rules.confined(func() error { return start(argv) })
}

func (r *rules) close() {
	r.file.Close()
	*r = rules{}
}

// confined runs fn on a thread of its own, which ends with it. Landlock confines a thread and the
// processes that it forks, so no second program has to be started in between.
func (r rules) confined(fn func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() { // Go never ends the main thread. While it is held here, another is used
			done <- r.confined(fn)
			runtime.UnlockOSThread()
			return
		}
		if err := errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), dropCapabilities()); err != nil {
			done <- err
		} else if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, r.file.Fd(), 0, 0); errno != 0 {
			done <- fmt.Errorf("cannot enter a Landlock sandbox: %w", errno)
		} else {
			done <- fn()
		}
		runtime.KeepAlive(r.file)
	}()
	return <-done
}

// dropCapabilities leaves a thread of root's only what builds use. With the rest it could read other
// processes' memory, or load a module. No program gets them back, since it can gain no privileges.
func dropCapabilities() error {
	const kept = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID | 1<<unix.CAP_KILL | 1<<unix.CAP_SETGID |
		1<<unix.CAP_SETUID | 1<<unix.CAP_NET_BIND_SERVICE | 1<<unix.CAP_SYS_CHROOT | 1<<unix.CAP_SETFCAP
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets = [2]unix.CapUserData{{Effective: sets[0].Effective & kept, Permitted: sets[0].Permitted & kept}}
	return unix.Capset(&header, &sets[0])
}

func probe() (Support, error) {
	r, err := newRules()
	if err != nil {
		return Support{}, err
	}
	defer r.file.Close()
	version, _ := abi()
	support := Support{Name: fmt.Sprint("Landlock, ABI ", version)}
	for _, gap := range []struct {
		closedBy int
		what     string
	}{{abiTruncate, "truncate outside files"}, {abiScopes, "signal outside processes"}, {abiSockets, "reach outside sockets by their path, such as Docker's or tmux's"}} {
		if version < gap.closedBy {
			support.Gaps = append(support.Gaps, gap.what)
		}
	}
	return support, r.confined(func() error {
		if fd, err := unix.Open(os.DevNull, unix.O_WRONLY|unix.O_CLOEXEC, 0); err == nil {
			return errors.Join(errors.New("a write that Landlock should deny went through"), unix.Close(fd))
		}
		return nil
	})
}
