package agent

import (
	"cmp"
	"encoding/json"
	"strings"
)

// Content is what a tool returned, as text. In JSON it is a string, or a list of
// blocks, of which those without text are shown by their type.
type Content string

// UnmarshalJSON takes either form, and leaves anything else empty.
func (c *Content) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(c)) == nil {
		return nil
	}
	var blocks []struct{ Type, Text string }
	Decode(data, &blocks)
	texts := make([]string, len(blocks))
	for i, block := range blocks {
		texts[i] = cmp.Or(block.Text, "["+block.Type+"]")
	}
	*c = Content(strings.Join(texts, "\n"))
	return nil
}
