package e2e

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// browserLife bounds a board and a browser, so that a hang fails one test and not all. On a busy machine Chromium is slow to start.
const browserLife = 6 * time.Minute

// webBoard is an `orch board --web`, or a demo, that a test has started.
type webBoard struct {
	cmd   *exec.Cmd
	lines *bufio.Scanner
	t     *testing.T
}

func (u *user) serveBoard(args ...string) *webBoard {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(u.t.Context(), browserLife)
	u.t.Cleanup(cancel)
	b := &webBoard{cmd: exec.CommandContext(ctx, orchPath, append(args, "--web", "--json")...), t: u.t}
	b.cmd.Dir, b.cmd.Env = u.repo, u.env
	out, err := b.cmd.StdoutPipe()
	if err == nil {
		b.lines, err = bufio.NewScanner(out), b.cmd.Start()
	}
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { b.stop() })
	return b
}

// link returns the next link that it prints.
func (b *webBoard) link() string {
	b.t.Helper()
	b.lines.Scan()
	url := decode[struct{ URL string }](b.t, b.lines.Text()).URL
	if url == "" {
		b.t.Fatalf("it printed %s", b.lines.Text())
	}
	return url
}

func (b *webBoard) stop() int {
	_ = b.cmd.Process.Signal(syscall.SIGINT)
	_ = b.cmd.Wait()
	return b.cmd.ProcessState.ExitCode()
}

// page is a tab of a headless Chromium. An error in its console fails the test.
type page struct {
	t   *testing.T
	ctx context.Context
}

func needChromium(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("chromium"); err != nil && os.Getenv("ORCH_TEST_AGENTS") == "" {
		t.Skip("chromium is not installed")
	}
}

func openPage(t *testing.T, url string) page {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.NoSandbox, chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience))
	ctx, giveUp := context.WithTimeout(context.Background(), browserLife)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	p := page{t, ctx}
	var console sync.WaitGroup
	t.Cleanup(func() { closeTab(); stop(); giveUp(); console.Wait() })
	p.do(chromedp.EmulateViewport(1280, 800))
	messages := chromedp.Console(ctx)
	console.Go(func() {
		for message, err := range messages {
			if text := fmt.Sprintf("%+v", message); err == nil && !regexp.MustCompile(`Failed to load resource`).MatchString(text) {
				t.Errorf("in the console: %s", text)
			}
		}
	})
	p.do(chromedp.Navigate(url))
	return p
}

func (p page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

func (p page) ask(expression string) string {
	p.t.Helper()
	answer, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		p.t.Fatalf("%s: %v", expression, err)
	}
	return answer
}

// await waits until the text of what the selector picks matches.
func (p page) await(selector, pattern string) {
	p.t.Helper()
	p.awaitValue("[...document.querySelectorAll("+strconv.Quote(selector)+")].map(e => e.textContent).join('\\n')", pattern)
}

func (p page) awaitValue(expression, pattern string) {
	p.t.Helper()
	var text string
	if !eventually(func() bool { text = p.ask(expression); return regexp.MustCompile(pattern).MatchString(text) }) {
		p.t.Fatalf("%s never matched %q, but is %q. The page:\n%s", expression, pattern, text, p.ask("document.body.innerText"))
	}
}

// mouse sends one event of the left button, in the middle of an element.
func (p page) mouse(kind input.DispatchMouseEventType, selector string, clicks int64) {
	p.t.Helper()
	at := decode[[2]float64](p.t, p.ask(fmt.Sprintf("(r => JSON.stringify([r.x + r.width/2, r.y + r.height/2]))(document.querySelector(%q).getBoundingClientRect())", selector)))
	if _, err := chromedp.Call(p.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: kind, X: at[0], Y: at[1], Button: "left", ClickCount: clicks}); err != nil {
		p.t.Fatal(err)
	}
}

// click waits for an element that holds the text, and clicks it in the same instant, since the page is live.
func (p page) click(selector, text string) {
	p.t.Helper()
	script := fmt.Sprintf("(e => (e?.dispatchEvent(new MouseEvent('click', {bubbles: true, cancelable: true})), !!e))([...document.querySelectorAll(%q)].find(e => e.textContent.includes(%q)))", selector, text)
	if !eventually(func() bool { return p.ask(script) == "true" }) {
		p.t.Fatalf("no %s holds %q. The page:\n%s", selector, text, p.ask("document.body.innerText"))
	}
}

// press sends each key with its text, as a keyboard does. chromedp.KeyEvent would type a key that the page has taken as a command.
func (p page) press(keys string) {
	p.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down := *events[0]
		if key != '\x1b' {
			down.Text = string(key)
		}
		for _, event := range []input.DispatchKeyEventParams{down, *events[len(events)-1]} {
			if _, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, event); err != nil {
				p.t.Fatal(err)
			}
		}
	}
}

// shoot saves the page as it looks in light and dark and on a phone, if ORCH_TEST_SCREENS names a folder.
func (p page) shoot(name string) {
	dir := os.Getenv("ORCH_TEST_SCREENS")
	if dir == "" {
		return
	}
	for _, look := range []struct {
		name, scheme  string
		width, height int64
	}{{"phone", "light", 390, 800}, {"dark", "dark", 1280, 800}, {"light", "light", 1280, 800}} {
		p.do(chromedp.EmulateViewport(look.width, look.height), chromedp.Sleep(1200*time.Millisecond))
		_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}})
		image, shotErr := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		if writeErr := os.WriteFile(filepath.Join(dir, name+"-"+look.name+".png"), image, 0o600); err != nil || shotErr != nil || writeErr != nil {
			p.t.Fatal(err, shotErr, writeErr)
		}
	}
}
