package terminal

import (
	"errors"
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// device is both ends of a PTY. The program's end is kept open, to ask it how input is treated.
type device struct{ master, slave *os.File }

func openDevice(size Size) (d device, err error) {
	blocking, slave, err := pty.Open()
	if err != nil {
		return d, err
	}
	defer blocking.Close()
	// Only a file that does not block can be closed under a read or a write.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		slave.Close()
		return d, err
	}
	err = unix.SetNonblock(fd, true)
	d = device{os.NewFile(uintptr(fd), "terminal"), slave}
	if err = errors.Join(err, d.resize(size)); err != nil {
		d.close()
	}
	return d, err
}

func (d device) close() {
	d.slave.Close()
	d.master.Close()
}

func (d device) control(fn func(fd int) error) (err error) {
	conn, connErr := d.slave.SyscallConn()
	if connErr == nil {
		connErr = conn.Control(func(fd uintptr) { err = fn(int(fd)) })
	}
	return errors.Join(connErr, err)
}

func (d device) resize(size Size) error {
	return d.control(func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(size.Columns), Row: uint16(size.Rows)})
	})
}

// discipline says whether the kernel gathers input into lines, and whether it echoes it.
func (d device) discipline() (lines, echo bool) {
	_ = d.control(func(fd int) error {
		t, err := unix.IoctlGetTermios(fd, getTermios)
		if err == nil {
			lines, echo = t.Lflag&unix.ICANON != 0, t.Lflag&unix.ECHO != 0
		}
		return err
	})
	return lines, echo
}

// unread reports whether input is waiting for the program to read it.
func (d device) unread() bool {
	waiting := 0
	_ = d.control(func(fd int) (err error) {
		waiting, err = unix.IoctlGetInt(fd, countInput)
		return err
	})
	return waiting > 0
}
