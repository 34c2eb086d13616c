package console

import (
	"bytes"
	"os"
	"os/signal"
	"syscall"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// DetachKey is Ctrl-], which few programs use.
const DetachKey = 0x1d

// ReadKeys sends what is typed, until the terminal has gone.
func ReadKeys() <-chan []byte {
	keys := make(chan []byte)
	go func() {
		defer close(keys)
		for {
			buf := make([]byte, 4096)
			n, err := os.Stdin.Read(buf)
			if err != nil {
				return
			}
			keys <- buf[:n]
		}
	}()
	return keys
}

// KeyLength is the length of the first key, or 0 if the rest of it is still to come.
func KeyLength(keys []byte) int {
	switch {
	case len(keys) > 1 && keys[0] == ansi.ESC && (keys[1] == '[' || keys[1] == 'O'):
		if i := bytes.IndexFunc(keys[2:], func(r rune) bool { return r >= '@' || r < ' ' }); i >= 0 {
			return i + 3
		}
		return 0
	case len(keys) == 1 && keys[0] == ansi.ESC, !utf8.FullRune(keys):
		return 0
	}
	_, n := utf8.DecodeRune(keys)
	return n
}

// Seize puts the terminal in raw mode until release. Meanwhile signals has each change of its
// size, as SIGWINCH, and each signal that would otherwise end the process and leave the terminal raw.
func Seize() (signals <-chan os.Signal, release func(), err error) {
	caught := make(chan os.Signal, 8)
	signal.Notify(caught, syscall.SIGWINCH, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	before, err := term.MakeRaw(syscall.Stdin)
	if err != nil {
		signal.Stop(caught)
		return nil, nil, err
	}
	return caught, func() {
		_ = term.Restore(syscall.Stdin, before) // the terminal may have gone
		signal.Stop(caught)
	}, nil
}
