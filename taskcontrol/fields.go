package taskcontrol

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

// Limits of the wire format. Lengths of text count UTF-16 code units.
const (
	MaxInt              = 1<<53 - 1
	MaxResponseBytes    = 1 << 20
	MaxRequestBytes     = 512 << 10
	MaxArgumentsBytes   = 16 << 10
	MaxPageContextBytes = 16 << 10
	MaxInputSchemaBytes = 64 << 10
	MaxMembers          = 64
	MaxAllowedTools     = 256
	MaxActiveTools      = 12
	MaxWriteCalls       = 1_000_000_000
	MaxConcurrent       = 10_000
	MaxUserInput        = 64_000
	MaxToolDescription  = 1200
	MaxResultText       = 8192
	MaxRetryAfterMS     = 86_400_000
)

const (
	digits   = "0123456789"
	lowerHex = digits + "abcdef"
	lower    = "abcdefghijklmnopqrstuvwxyz"
	letters  = lower + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// word reports whether s has lo to hi bytes, the first from head and the others from tail.
func word(s string, lo, hi int, head, tail string) bool {
	return len(s) >= lo && len(s) <= hi && strings.IndexByte(head, s[0]) >= 0 && strings.Trim(s[1:], tail) == ""
}

// IsUUID reports whether s is a UUID of version 1 to 5, in either case. Version 7 fails.
func IsUUID(s string) bool {
	const hex = lowerHex + "ABCDEF"
	return len(s) == 36 && strings.Count(s, "-") == 4 && s[8] == '-' && s[13] == '-' && s[18] == '-' && s[23] == '-' &&
		word(s, 36, 36, hex, hex+"-") && s[14] >= '1' && s[14] <= '5' && strings.IndexByte("89abAB", s[19]) >= 0
}

// IsHex64 reports whether s is 64 lower-case hex digits.
func IsHex64(s string) bool { return word(s, 64, 64, lowerHex, lowerHex) }

// IsSlug reports whether s matches [a-z0-9][a-z0-9_-]{1,63}.
func IsSlug(s string) bool { return word(s, 2, 64, lower+digits, lower+digits+"_-") }

// IsWorkspace reports whether s is a slug other than "auto".
func IsWorkspace(s string) bool { return IsSlug(s) && s != "auto" }

// IsTool reports whether s matches [A-Za-z_][A-Za-z0-9_]{0,63}.
func IsTool(s string) bool { return word(s, 1, 64, letters+"_", letters+digits+"_") }

// IsID reports whether s matches [A-Za-z0-9][A-Za-z0-9_.:-]{0,127}.
func IsID(s string) bool { return word(s, 1, 128, letters+digits, letters+digits+"_.:-") }

// UTF16Len is the length of s as the wire format counts it.
func UTF16Len(s string) int {
	n := 0
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}

// TruncateUTF16 returns the longest prefix of s that has at most n code units and splits no character.
func TruncateUTF16(s string, n int) string {
	for i, r := range s {
		if n -= utf16.RuneLen(r); n < 0 {
			return s[:i]
		}
	}
	return s
}

// A FieldError says which rule a value breaks. It never quotes a field's value.
type FieldError struct {
	Field   string // a dotted path; empty for the whole body
	Problem string
	Code    Code // set where the contract has a code of its own for the problem
}

func (e *FieldError) Error() string { return cmp.Or(e.Field, "the body") + " " + e.Problem }

// RequestCode is the code with which a server refuses a body that [DecodeRequest] failed on.
func RequestCode(err error) Code {
	if field, ok := errors.AsType[*FieldError](err); ok && field.Code != "" {
		return field.Code
	}
	return CodeInvalidRequest
}

func must(ok bool, field, problem string) error {
	if ok {
		return nil
	}
	return &FieldError{Field: field, Problem: problem}
}

// within puts the path of err under field.
func within(field string, err error) error {
	inner, ok := errors.AsType[*FieldError](err)
	if !ok {
		return err
	}
	return &FieldError{Field: strings.TrimSuffix(field+"."+inner.Field, "."), Problem: inner.Problem, Code: inner.Code}
}

func uuidField(field, s string) error {
	return must(IsUUID(s), field, "must be a UUID of version 1 to 5")
}

func hexField(field, s string) error {
	return must(IsHex64(s), field, "must be 64 lower-case hex digits")
}

func appField(s string) error {
	return must(IsSlug(s), "client_app_id", "must match [a-z0-9][a-z0-9_-]{1,63}")
}

func workspaceField(field, s string) error {
	return must(IsWorkspace(s), field, "must match [a-z0-9][a-z0-9_-]{1,63} and not be auto")
}

func toolField(field, s string) error {
	return must(IsTool(s), field, "must match [A-Za-z_][A-Za-z0-9_]{0,63}")
}

func idField(field, s string) error {
	return must(IsID(s), field, "must match [A-Za-z0-9][A-Za-z0-9_.:-]{0,127}")
}

func between[N int | int64](field string, n, lo, hi N) error {
	if n >= lo && n <= hi {
		return nil
	}
	return &FieldError{Field: field, Problem: fmt.Sprintf("must be from %d to %d", lo, hi)}
}

func length(field, s string, lo, hi int) error {
	if n := UTF16Len(s); n >= lo && n <= hi {
		return nil
	}
	return &FieldError{Field: field, Problem: fmt.Sprintf("must have %d to %d characters", lo, hi)}
}

func notBlank(field, s string, hi int) error {
	return cmp.Or(must(strings.TrimSpace(s) != "", field, "must not be blank"), length(field, s, 1, hi))
}

func oneOf[T comparable](field string, v T, allowed ...T) error {
	if slices.Contains(allowed, v) {
		return nil
	}
	return &FieldError{Field: field, Problem: fmt.Sprintf("must be one of %v", allowed)}
}

// names checks a list of lo to hi distinct names.
func names(field string, list []string, lo, hi int, each func(field, s string) error) error {
	if len(list) < lo || len(list) > hi {
		return &FieldError{Field: field, Problem: fmt.Sprintf("must have %d to %d entries", lo, hi)}
	}
	for i, s := range list {
		if err := cmp.Or(each(field, s), must(!slices.Contains(list[:i], s), field, "must not repeat an entry")); err != nil {
			return err
		}
	}
	return nil
}

// object checks that raw is a JSON object of at most limit bytes, not counting white space.
func object(field string, raw json.RawMessage, limit int, tooLarge Code) error {
	var compact bytes.Buffer
	if json.Compact(&compact, raw) != nil || compact.Bytes()[0] != '{' {
		return &FieldError{Field: field, Problem: "must be an object"}
	}
	if compact.Len() > limit {
		return &FieldError{Field: field, Problem: fmt.Sprintf("must be at most %d bytes", limit), Code: tooLarge}
	}
	return nil
}

func optionalObject(field string, raw json.RawMessage, limit int, tooLarge Code) error {
	if len(raw) == 0 {
		return nil
	}
	return object(field, raw, limit, tooLarge)
}
