package taskcontrol

import (
	"encoding/json"
	"strings"
	"time"
)

// TimeLayout is how a [Time] is written.
const TimeLayout = "2006-01-02T15:04:05.000Z"

const timeRule = "must be a UTC time from the year 1000 on, such as 2027-01-04T09:30:12.250Z"

// Time is an instant as the wire has it: UTC, from the year 1000 to 9999, to the millisecond.
type Time struct{ time.Time }

// NewTime returns t in UTC, cut to the millisecond.
func NewTime(t time.Time) Time { return Time{t.UTC().Truncate(time.Millisecond)} }

// ParseTime reads a time that ends in Z and has at most three fractional digits.
func ParseTime(s string) (Time, error) {
	t, err := time.Parse("2006-01-02T15:04:05Z", s)
	// time.Parse also takes a comma, a one-digit hour and any number of fractional digits.
	if err != nil || t.Year() < 1000 || len(s) > len(TimeLayout) || s[13] != ':' || strings.Contains(s, ",") {
		return Time{}, &FieldError{Problem: timeRule}
	}
	return Time{t}, nil
}

// Validate checks that t can be written.
func (t Time) Validate() error {
	year := t.UTC().Year()
	return must(year >= 1000 && year <= 9999, "", timeRule)
}

func (t Time) String() string { return t.UTC().Format(TimeLayout) }

// MarshalJSON writes t in [TimeLayout].
func (t Time) MarshalJSON() ([]byte, error) { return []byte(`"` + t.String() + `"`), t.Validate() }

// UnmarshalJSON reads what [ParseTime] does.
func (t *Time) UnmarshalJSON(data []byte) (err error) {
	var s string
	if json.Unmarshal(data, &s) != nil {
		return &FieldError{Problem: timeRule}
	}
	*t, err = ParseTime(s)
	return err
}
