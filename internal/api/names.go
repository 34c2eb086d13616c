package api

// ListNames is behind a shell's completions.
var ListNames = define[NamesRequest, []Name](Info{
	Name: "names", Roles: leaders,
	Summary: "List the names that begin in a given way",
})

// NameKind says what is named.
type NameKind string

// The kinds of Name.
const (
	SessionName  NameKind = "session"
	TaskName     NameKind = "task"
	RunName      NameKind = "run"
	MandateName  NameKind = "mandate"
	QuestionName NameKind = "question"
)

// NamesRequest asks for the names of a kind that have a prefix.
type NamesRequest struct {
	Kind   NameKind `json:"kind"`
	Prefix string   `json:"prefix"`
}

// Name is one of them.
type Name struct {
	Name  string `json:"name"`
	About string `json:"about"`
}
