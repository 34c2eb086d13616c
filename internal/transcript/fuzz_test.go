package transcript

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"unicode/utf8"

	"orch/internal/agent"
)

// Whatever a crash has left in the file, pages add up to the whole, and the next keeper's entry can be read.
func FuzzRead(f *testing.F) {
	const entry = `{"at":"2027-01-01T00:00:00Z","kind":"text","text":"hello"}` + "\n"
	f.Add([]byte(entry+entry+entry), "two\nlines", uint8(1))
	f.Add([]byte(entry+entry[:20]), "after a crash", uint8(0))
	f.Add([]byte("\x00\x00\n"+entry+"null\n\n"), "", uint8(9))
	path := filepath.Join(f.TempDir(), "transcript")
	f.Fuzz(func(t *testing.T, left []byte, text string, size uint8) {
		if !utf8.ValidString(text) || len(text) > maxEntryBytes || len(left) > pageBytes/2 {
			return
		}
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		must(os.WriteFile(path, left, 0o600))
		w, err := Append(path)
		must(err)
		w.Record(agent.Note, text)
		must(w.file.Close())

		whole, err := Read(path, 0, bytes.Count(left, []byte("\n"))+2)
		must(err)
		if n := len(whole.Entries); whole.More || n == 0 || whole.Entries[n-1].Kind != agent.Note || whole.Entries[n-1].Text != text {
			t.Fatalf("the new entry is not the last of %+v", whole)
		}
		var paged []Entry
		for page := (Page{More: true}); page.More; paged = append(paged, page.Entries...) {
			cursor := page.Next
			page, err = Read(path, cursor, int(size)+1)
			if must(err); page.Next <= cursor || len(page.Entries) > int(size)+1 {
				t.Fatalf("from %d, got %+v", cursor, page)
			}
		}
		if !reflect.DeepEqual(paged, whole.Entries) {
			t.Errorf("the pages hold %+v, want %+v", paged, whole.Entries)
		}
		if latest, ok := Latest(path); ok && (latest.Kind == agent.Result || latest.Kind == agent.Failure || latest.Text == "") {
			t.Errorf("%+v does not show what the worker is doing", latest)
		}
	})
}
