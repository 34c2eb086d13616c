package work

// Report is a worker's claim about its attempt.
type Report struct {
	Summary  string  `json:"summary,omitempty" jsonschema:"What you did, briefly; it becomes the commit message"`
	Criteria []Claim `json:"criteria,omitempty" jsonschema:"One entry for each acceptance criterion"`
	Failed   bool    `json:"failed,omitempty" jsonschema:"True only if you give up; say why in summary"`

	Assumptions []string `json:"assumptions,omitempty" jsonschema:"Each decision that you had to take with nobody to ask"`
}

// Claim is a worker's word on one criterion.
type Claim struct {
	Number   int    `json:"number" jsonschema:"Its number in the task, from 1"`
	Met      bool   `json:"met"`
	Evidence string `json:"evidence,omitempty" jsonschema:"What shows it is met, or why it is not"`
}
