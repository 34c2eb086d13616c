package console

import (
	"bytes"
	"os"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// DetachKey is Ctrl-], which few programs use.
const DetachKey = 0x1d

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
