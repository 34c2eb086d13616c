package main

import (
	"bufio"
	"os"
	"strings"
	"syscall"
	"time"
)

// A pipe carries lines from workers. A shell can write to it without starting a program.
type pipe struct {
	path  string
	lines chan line
}

type line struct {
	text string
	at   time.Time
}

func openPipe(path string) (*pipe, error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDWR, 0) // as a writer too, so that it never reads the end
	if err != nil {
		return nil, err
	}
	p := &pipe{path: path, lines: make(chan line, 1)}
	go func() {
		for lines := bufio.NewScanner(f); lines.Scan(); {
			p.lines <- line{at: time.Now(), text: lines.Text()}
		}
	}()
	return p, nil
}

// quoted is the pipe's path as a word of shell.
func (p *pipe) quoted() string { return "'" + strings.ReplaceAll(p.path, "'", `'\''`) + "'" }

// heard returns the line that a worker, which has ended, wrote to the pipe.
func (m *machine) heard() (l line) {
	select {
	case l = <-m.pipe.lines:
	case <-m.ctx.Done():
	case <-time.After(5 * time.Second):
		m.expect(false, "a worker ended without writing to the pipe")
	}
	return l
}
