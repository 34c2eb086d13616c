package work

// How many spare trees a project keeps: by default, and at most.
const (
	DefaultSpares = 2
	MaxSpares     = 16
)

// Spare is a tree that is made before the worker that will have it.
type Spare struct {
	Number  int64
	Path    string
	Kind    string // stands for all that it rests on besides Base
	Base    string // the commit that it holds
	SetUp   bool
	Made    int64  // in Unix seconds, or 0 unless it is whole
	Session string // the worker that has been given its path, and has yet to begin
}
