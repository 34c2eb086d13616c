package web

import (
	"fmt"
	"html"
	"os"
	"path/filepath"
	"runtime"

	"orch/internal/proc"
)

// OpenBrowser opens the board, if there is a desktop. It hands the link over in a private file, since any worker can read a command's arguments.
func (s *Server) OpenBrowser() (tidy func()) {
	opener := "open"
	if runtime.GOOS != "darwin" {
		if opener = "xdg-open"; s.client.Env.Get("DISPLAY")+s.client.Env.Get("WAYLAND_DISPLAY") == "" { // it would start a text browser
			return func() {}
		}
	}
	p, _ := s.client.Project()
	home, _ := p.Home()
	page := filepath.Join(home.Runtime, fmt.Sprint("board-", os.Getpid(), ".html"))
	tidy = func() { os.Remove(page) }
	redirect := `<!doctype html><meta http-equiv="refresh" content="0;url=` + html.EscapeString(s.Link(tidy)) + `">`
	if os.WriteFile(page, []byte(redirect), 0o600) == nil {
		_, _ = proc.Start(proc.Spec{Argv: []string{opener, page}, Env: os.Environ()}) // the link is printed too
	}
	return tidy
}
