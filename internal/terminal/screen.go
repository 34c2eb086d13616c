package terminal

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"unicode"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

// Size is a terminal's, in cells.
type Size struct{ Columns, Rows int }

// Limits on a Size.
const (
	MaxColumns = 500
	MaxRows    = 200
)

func (s Size) bounded() Size {
	return Size{min(max(s.Columns, 2), MaxColumns), min(max(s.Rows, 2), MaxRows)}
}

// InputModes are the private modes that change only what a terminal sends: cursor keys, the mouse, and pastes.
var InputModes = [...]int{cursorKeys, 1000, 1002, 1003, 1006, bracketedPaste}

const (
	cursorKeys     = 1
	bracketedPaste = 2004
)

// Frame is a screen for another terminal to show. Its rows hold text and colours, and no other control sequence.
type Frame struct {
	Start      int // tells one start of a program from another
	Rows       []string
	X, Y       int // the cursor
	HideCursor bool
	Modes      []int // those InputModes that are set
}

// screen is an emulator that no output can block or crash. It passes what it shows on to a history.
type screen struct {
	*vt.Emulator
	history *history
	answer  func([]byte) // takes the answers to the program's queries, and must not block

	modes       map[int]bool
	top, bottom int  // the first and last rows that scroll
	cleared     bool // the scrollback holds only a screen that was erased
}

func newScreen(size Size, h *history, answer func([]byte)) *screen {
	s := &screen{history: h, answer: answer}
	s.reset(size)
	return s
}

func (s *screen) reset(size Size) {
	e := vt.NewEmulator(size.Columns, size.Rows)
	s.Emulator, s.modes, s.top, s.bottom = e, map[int]bool{}, 0, size.Rows-1
	go func() {
		for buf := make([]byte, 256); ; {
			n, err := e.Read(buf)
			if err != nil {
				return
			}
			s.answer(bytes.Clone(buf[:n]))
		}
	}()
	setMode := func(on bool) func(ansi.Mode) {
		return func(mode ansi.Mode) {
			if _, private := mode.(ansi.DECMode); private && slices.Contains(InputModes[:], mode.Mode()) {
				s.modes[mode.Mode()] = on
			}
		}
	}
	e.SetCallbacks(vt.Callbacks{EnableMode: setMode(true), DisableMode: setMode(false)})

	s.before('J', func(params ansi.Params) {
		n, _, _ := params.Param(0, 0)
		if at := e.CursorPosition(); n >= 2 || n == 0 && at.X+at.Y == 0 {
			s.erasing()
		}
	})
	for _, final := range []byte("hl") {
		s.before(ansi.Command('?', 0, final), func(params ansi.Params) {
			if slices.ContainsFunc(params, func(p ansi.Param) bool { return p.Param(0) == 1047 || p.Param(0) == 1049 }) {
				s.drain()
				s.history.settle(s.lines())
			}
		})
	}
	s.before('r', func(params ansi.Params) {
		top, _, _ := params.Param(0, 1)
		bottom, _, _ := params.Param(1, e.Height())
		s.top, s.bottom = max(top, 1)-1, min(bottom, e.Height())-1
	})
	s.before('S', func(params ansi.Params) {
		n, _, _ := params.Param(0, 1)
		s.scrolling(n)
	})
	for _, final := range []byte("@IPXZb") { // the emulator would count to two thousand million
		s.before(int(final), func(params ansi.Params) {
			if len(params) > 0 && params[0].Param(0) > MaxColumns {
				params[0] = MaxColumns
			}
		})
	}
}

// before has fn see a control sequence, which the emulator then carries out.
func (s *screen) before(command int, fn func(ansi.Params)) {
	s.RegisterCsiHandler(command, func(params ansi.Params) bool {
		fn(params)
		return false
	})
}

func (s *screen) close() {
	if pipe, ok := s.InputPipe().(io.Closer); ok {
		_ = pipe.Close()
	}
}

// guard starts again with a blank screen if the emulator has panicked.
func (s *screen) guard() {
	if recover() != nil {
		s.close()
		s.reset(Size{s.Width(), s.Height()})
	}
}

func (s *screen) feed(output []byte) {
	defer s.guard()
	for line := range bytes.Lines(output) {
		text, ends := bytes.CutSuffix(line, []byte("\n"))
		_, _ = s.Write(text)
		if s.drain(); ends {
			if s.CursorPosition().Y == s.bottom {
				s.scrolling(1)
			}
			_, _ = s.Write(line[len(text):])
			s.drain()
		}
	}
}

func (s *screen) resize(size Size) {
	defer s.guard()
	s.history.settle(s.lines())
	if over := s.CursorPosition().Y - size.Rows + 1; over > 0 && !s.IsAltScreen() { // the emulator would cut off the newest rows
		_, _ = s.WriteString(ansi.ScrollUp(over) + ansi.CursorUp(over))
		s.drain()
	}
	s.Resize(size.Columns, size.Rows)
	s.top, s.bottom = 0, size.Rows-1
	s.history.cropped(s.lines())
}

// drain moves the scrollback to the history.
func (s *screen) drain() {
	if !s.cleared {
		for _, line := range s.Scrollback().Lines() {
			s.history.scrolled(strings.TrimRight(line.String(), " "))
		}
	}
	s.ClearScrollback()
	s.cleared = false
}

// scrolling saves the rows that are about to leave the alternate screen, which has no scrollback.
func (s *screen) scrolling(rows int) {
	for y := s.top; s.IsAltScreen() && y < s.top+rows && y <= s.bottom; y++ {
		s.history.scrolled(s.line(y))
	}
}

func (s *screen) erasing() {
	s.drain()
	s.history.erasing(s.lines())
	s.cleared = true
}

// cells calls fn for each character of a row, up to a column.
func (s *screen) cells(y, columns int, fn func(text string, style *uv.Style)) {
	for x := range columns {
		if cell := s.CellAt(x, y); cell != nil && cell.Width > 0 {
			fn(strings.Map(printable, cell.Content), &cell.Style)
		}
	}
}

func printable(r rune) rune {
	if unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r) {
		return -1
	}
	return r
}

func (s *screen) lineTo(y, columns int) string {
	var b strings.Builder
	s.cells(y, columns, func(text string, _ *uv.Style) { b.WriteString(text) })
	return strings.TrimRight(b.String(), " ")
}

func (s *screen) line(y int) string { return s.lineTo(y, s.Width()) }

func (s *screen) lines() []string {
	lines := make([]string, s.Height())
	for y := range lines {
		lines[y] = s.line(y)
	}
	return lines
}

func (s *screen) frame() *Frame {
	at := s.CursorPosition()
	f := &Frame{Rows: make([]string, s.Height()), X: at.X, Y: at.Y, HideCursor: s.CursorHidden()}
	for y := range f.Rows {
		var row strings.Builder
		var pen uv.Style
		s.cells(y, s.Width(), func(text string, style *uv.Style) {
			if !style.Equal(&pen) {
				row.WriteString(style.Diff(&pen))
				pen = *style
			}
			row.WriteString(text)
		})
		if f.Rows[y] = row.String(); pen.IsZero() {
			f.Rows[y] = strings.TrimRight(f.Rows[y], " ")
		}
	}
	for _, mode := range InputModes {
		if s.modes[mode] {
			f.Modes = append(f.Modes, mode)
		}
	}
	return f
}
