package host

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"orch/internal/work"
	tc "orch/taskcontrol"
)

// maxWords bounds how much of a query or a user's input is matched.
const maxWords = 64

// catalogue is a member's tools, as its server describes them now.
type catalogue struct {
	revision string
	tools    tc.Tools
}

func (s *Service) catalogue(ctx context.Context, m work.Member) (catalogue, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, _, err := s.Gateway.Open(ctx, m.Workspace)
	if err != nil {
		return catalogue{}, err
	}
	c := catalogue{revision: conn.Revision()}
	for _, name := range m.Tools {
		t, known := conn.Tool(name)
		if !known || len(t.Schema) > tc.MaxInputSchemaBytes { // a client would refuse the whole reply
			continue
		}
		risk := tc.RiskMedium
		if t.Approval {
			risk = tc.RiskHigh
		} else if t.ReadOnly {
			risk = tc.RiskLow
		}
		c.tools = append(c.tools, tc.Tool{
			Name: name, Description: tc.TruncateUTF16(cmp.Or(strings.TrimSpace(t.Description), name), tc.MaxToolDescription), InputSchema: t.Schema,
			Scope: m.Workspace + "." + name, Risk: risk, ApprovalRequired: t.Approval, Readonly: t.ReadOnly, Idempotent: t.ReadOnly,
		})
	}
	return c, nil
}

func words(text string) []string {
	all := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return all[:min(len(all), maxWords)]
}

// best returns up to limit tools that score at least least, by the words of text that they hold.
// A word counts double in a name, and a tool's exact name puts it first, so that every tool can be found.
func (c catalogue) best(text string, least, limit int) tc.Tools {
	wanted, scores := words(text), map[string]int{}
	for _, t := range c.tools {
		name, description := strings.ToLower(t.Name), strings.ToLower(t.Description)
		for _, word := range wanted {
			if strings.Contains(name, word) {
				scores[t.Name] += 2
			} else if strings.Contains(description, word) {
				scores[t.Name]++
			}
		}
	}
	scores[strings.TrimSpace(text)] = 2*maxWords + 1
	found := slices.DeleteFunc(slices.Clone(c.tools), func(t tc.Tool) bool { return scores[t.Name] < least })
	slices.SortStableFunc(found, func(a, b tc.Tool) int { return scores[b.Name] - scores[a.Name] })
	return found[:min(len(found), limit)]
}
