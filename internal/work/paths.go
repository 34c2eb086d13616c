package work

import (
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"
)

// Paths are file names that survive JSON, which would mangle one that is not UTF-8.
// Such a name travels as hex after a NUL, which no name holds.
type Paths []string

// MarshalJSON implements json.Marshaler.
func (p Paths) MarshalJSON() ([]byte, error) {
	names := slices.Clone([]string(p))
	for i, name := range names {
		if !utf8.ValidString(name) {
			names[i] = "\x00" + hex.EncodeToString([]byte(name))
		}
	}
	return json.Marshal(names)
}

// UnmarshalJSON implements json.Unmarshaler.
func (p *Paths) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*[]string)(p)); err != nil {
		return err
	}
	for i, name := range *p {
		if digits, ok := strings.CutPrefix(name, "\x00"); ok {
			raw, err := hex.DecodeString(digits)
			if err != nil {
				return err
			}
			(*p)[i] = string(raw)
		}
	}
	return nil
}

// Under reports whether path is dir or lies below it. Both are clean, and nothing lies below "".
func Under(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}
