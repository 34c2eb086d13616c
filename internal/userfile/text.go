package userfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadText returns the file at path, or stdin for "-", as UTF-8 without a byte order mark.
func (f *File) ReadText(path string) (string, error) {
	data, err := readUpTo(path, f.Limit+1)
	if err != nil {
		if e, ok := errors.AsType[*fs.PathError](err); ok {
			err = e.Err
		}
		return "", f.Errorf(0, "cannot be read: %v", err).Then("check the path, and that it is a file that you may read")
	}
	if int64(len(data)) > f.Limit {
		return "", f.Errorf(0, "is larger than %s", Size(f.Limit)).Then("shorten it, or move long text into files of its own")
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", f.Errorf(0, "is not text: %v", err).Then("save the file as UTF-8")
	}
	text := string(data)
	for i, r := range text {
		if r == 0 || r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD") {
			return "", f.Errorf(lineAt(text, i), "byte 0x%02X is not UTF-8 text", text[i]).Then("save the file as UTF-8")
		}
	}
	return text, nil
}

func readUpTo(path string, n int64) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(io.LimitReader(os.Stdin, n))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, n))
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// Size writes a limit in bytes for a message.
func Size(n int64) string {
	switch {
	case n%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", n>>20)
	case n%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", n>>10)
	}
	return fmt.Sprintf("%d bytes", n)
}
