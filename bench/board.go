package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/creack/pty"

	"orch/internal/api"
)

const (
	openLimit  = 300 * time.Millisecond
	eventLimit = 100 * time.Millisecond
)

// busyProject has many tasks and live workers, one of which escalates each line that it is sent.
type busyProject struct {
	repo
	prod  *os.File
	table *table
}

// boards times both boards on a busy project.
func boards(m *machine) table {
	tasks, workers := m.pick(1000, 30), m.pick(100, 5)
	t := table{
		title: "The boards",
		note: fmt.Sprintf("%d tasks, with %d live workers that sleep. Opening is from the command's start, or the browser's navigation, until the tasks are drawn. "+
			"An event is from the start of a worker's `orch escalate` until its text is drawn. Idle is watched once no task's clock shows seconds.", tasks, workers),
		header: []string{"What", "Median", "Slowest", "Target", "Met"},
	}
	p, prods := busyProject{repo: m.smallRepo(), table: &t}, filepath.Join(m.shared(), "escalations")
	m.check(syscall.Mkfifo(prods, 0o600))
	var err error
	p.prod, err = os.OpenFile(prods, os.O_RDWR, 0)
	m.check(err)
	defer p.prod.Close()
	p.vars = []string{"BENCH_PRODS=" + prods}
	p.orch("dispatch", "--name", "caller", "--command", `while read -r text; do orch escalate "$text" >/dev/null; done <"$BENCH_PRODS"`)
	run := decode[api.Begun](p.orch("run", "--detach", "--json", m.writePlan(tasks-1, workers-1, "sleep 3600").path)).Run
	m.await("the workers to start", func() bool {
		return len(slices.DeleteFunc(p.liveWorkers(), func(w api.WorkerDetail) bool { return w.PID == 0 })) == workers
	})
	m.pause(time.Duration(m.pick(61, 0)) * time.Second)

	if p.inTerminal(fmt.Sprint("RUNNING ", workers)); m.ok() {
		p.inBrowser(workers)
	}
	p.orch("runs", "cancel", run)
	p.orch("task", "cancel", "caller")
	return t
}

func (p busyProject) time(what string, limit time.Duration, sample func() time.Duration) {
	var took []time.Duration
	for i := 0; i < p.pick(15, 2) && p.ok(); i++ {
		p.pause(150 * time.Millisecond)
		took = append(took, sample())
	}
	if p.ok() {
		p.table.add(what, millis(median(took))+" ms", millis(slices.Max(took))+" ms", "under "+limit.String(), met(median(took) < limit))
	}
}

func (p busyProject) escalate() (text string) {
	text = p.name("ping")
	_, err := fmt.Fprintln(p.prod, text)
	p.check(err)
	return text
}

func (p busyProject) idle(what string, board int) {
	if runtime.GOOS != "linux" {
		return
	}
	window, pids := time.Duration(p.pick(5, 1))*time.Second, []int{board, p.hubPID()}
	p.pause(2 * time.Second)
	before := p.cpuTime(pids...)
	p.pause(window)
	used := p.cpuTime(pids...) - before
	p.table.add(what+": CPU time of it and the hub in "+window.String(), millis(used)+" ms", "", "under "+(window/1000).String(), met(used < window/1000))
}

func (p busyProject) inTerminal(drawn string) {
	var cmd *exec.Cmd
	var screen *os.File
	await := func(text string) {
		defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
		for seen, buf := []byte{}, make([]byte, 64<<10); p.ok() && !bytes.Contains(seen, []byte(text)); {
			n, err := screen.Read(buf)
			p.expect(err == nil, "the board never showed %q: %s", text, seen)
			seen = append(seen, buf[:n]...)
		}
	}
	quit := func() {
		if screen != nil {
			_, _ = cmd.Process.Kill(), cmd.Wait()
			screen.Close()
		}
	}
	defer quit()
	p.time("Terminal: open", openLimit, func() time.Duration {
		quit()
		began := time.Now()
		var err error
		cmd = p.command(p.ctx, "orch", "board")
		screen, err = pty.StartWithSize(cmd, &pty.Winsize{Cols: 120, Rows: 40})
		p.check(err)
		await(drawn)
		return time.Since(began)
	})
	if p.ok() {
		p.idle("Terminal, idle", cmd.Process.Pid)
	}
	p.time("Terminal: an event", eventLimit, func() time.Duration {
		began := time.Now()
		await(p.escalate())
		return time.Since(began)
	})
}

func (p busyProject) inBrowser(workers int) {
	if _, err := exec.LookPath("chromium"); err != nil {
		p.table.note += " The web board was left out, because chromium is not installed."
		return
	}
	cmd := p.command(p.ctx, "orch", "board", "--web", "--json")
	out, err := cmd.StdoutPipe()
	p.check(err)
	if p.check(cmd.Start()); !p.ok() {
		return
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	links := json.NewDecoder(bufio.NewReader(out))

	ctx, stop := chromedp.NewExecAllocator(p.ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.NoSandbox, chromedp.DisableGPU)...)
	defer stop()
	ctx, closeTab := chromedp.NewContext(ctx)
	defer closeTab()
	p.check(chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)))
	// await returns the page's own clock at the first frame after the condition holds.
	await := func(condition string) time.Duration {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		ms, err := chromedp.Run(ctx, chromedp.Evaluate[float64](strings.Replace(`new Promise((done) => {
			const look = () => CONDITION && (watcher.disconnect(), requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
			const watcher = new MutationObserver(look);
			watcher.observe(document, {subtree: true, childList: true});
			look();
		})`, "CONDITION", condition, 1), chromedp.EvalAwaitPromise))
		p.check(err)
		return time.Duration(ms * float64(time.Millisecond))
	}
	p.time("Web: open", openLimit, func() time.Duration {
		var link struct{ URL string }
		p.check(links.Decode(&link))
		p.check(chromedp.Do(ctx, chromedp.Navigate("about:blank"), chromedp.Navigate(link.URL)))
		return await(fmt.Sprintf(`document.querySelectorAll(".row.running").length === %d`, workers))
	})
	p.idle("Web, idle", cmd.Process.Pid)
	p.time("Web: an event", eventLimit, func() time.Duration {
		began := time.Now()
		await(fmt.Sprintf(`document.getElementById("needs").textContent.includes(%q)`, p.escalate()))
		return time.Since(began)
	})
}
