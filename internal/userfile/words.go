package userfile

import (
	"strconv"
	"strings"
)

// Quote writes a user's value for a message, on one short line.
func Quote(value string) string {
	const most = 100
	count := 0
	for i := range value {
		if count++; count > most {
			return strconv.Quote(value[:i] + "…")
		}
	}
	return strconv.Quote(value)
}

// Nearest returns the known word of which word is most likely a slip, or "".
func Nearest(word string, known []string) string {
	typed := []rune(strings.ToLower(word))
	nearest, least := "", 2+len(typed)/4
	for _, candidate := range known {
		runes := []rune(strings.ToLower(candidate))
		if max(len(runes)-len(typed), len(typed)-len(runes)) >= least {
			continue
		}
		if d := distance(typed, runes); d < least {
			nearest, least = candidate, d
		}
	}
	return nearest
}

// distance counts the insertions, deletions, changes and swaps that turn a into b.
func distance(a, b []rune) int {
	older, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, above, row = above, row, older
		row[0] = i + 1
		for j := range b {
			row[j+1] = 1 + min(above[j], above[j+1], row[j])
			if a[i] == b[j] {
				row[j+1] = above[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
