package console

// Colour is a parameter of the SGR control sequence.
type Colour string

// Only the terminal's own colours are used, so that they read on any theme.
const (
	Bold   Colour = "1"
	Dim    Colour = "2"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
	Cyan   Colour = "36"
)

// Painted is text with the colour that it has on a terminal.
type Painted struct {
	Colour Colour
	Text   string
}

// Paint gives a text this colour.
func (c Colour) Paint(text string) Painted { return Painted{c, text} }

func (p Painted) String() string { return p.Text }
