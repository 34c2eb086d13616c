package git

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// mostLoose is how many objects are stored as a file each. More are quicker to keep as a pack, and come too seldom for packs to pile up.
const mostLoose = 24

// Draft makes many trees and commits for a fixed few starts of git. They are in memory until Flush.
type Draft struct {
	// Signs says that the user's commits are signed, which those of Commit are not.
	Signs bool

	repo              Repo
	author, committer string

	ask    *os.File // one `git cat-file --batch`
	answer *bufio.Reader
	end    func() error // it says how that git ended, and may be called again

	known     map[string]object
	unwritten []object
	idLength  int
}

type object struct {
	kind string
	data []byte
}

// NewDraft fails if git would not know whom to name on a commit. The caller closes the Draft.
func (r Repo) NewDraft(ctx context.Context) (*Draft, error) {
	d := &Draft{repo: r, known: map[string]object{}, end: func() error { return nil }}
	var g errgroup.Group
	g.Go(func() error {
		config, err := r.Config(ctx)
		if d.Signs = config.Bool("commit.gpgsign"); err == nil && r.authorMayDiffer(config) {
			d.author, err = r.output(ctx, "var", "GIT_AUTHOR_IDENT")
		}
		return err
	})
	g.Go(func() (err error) { d.committer, err = r.output(ctx, "var", "GIT_COMMITTER_IDENT"); return err })
	if err := errors.Join(d.startReader(ctx), g.Wait()); err != nil {
		d.Close()
		return nil, err
	}
	d.author = cmp.Or(d.author, d.committer)
	return d, nil
}

// authorMayDiffer reports whether anything is set for only one of the two: see git-commit(1), "Commit Information".
func (r Repo) authorMayDiffer(config Config) bool {
	return slices.ContainsFunc(config, func(s Setting) bool {
		return strings.HasPrefix(s.Key, "author.") || strings.HasPrefix(s.Key, "committer.")
	}) || slices.ContainsFunc(r.Env, func(pair string) bool {
		return strings.HasPrefix(pair, "GIT_AUTHOR_") || strings.HasPrefix(pair, "GIT_COMMITTER_")
	})
}

func (d *Draft) startReader(ctx context.Context) error {
	inR, inW, err := os.Pipe()
	if err != nil {
		return err
	}
	defer inR.Close()
	outR, outW, err := os.Pipe()
	if err != nil {
		return errors.Join(err, inW.Close())
	}
	defer outW.Close()
	spec := d.repo.spec([]string{"cat-file", "--batch"})
	spec.Stdin, spec.Stdout = inR, outW
	wait, err := start(spec, "cat-file")
	if err != nil {
		return errors.Join(err, inW.Close(), outR.Close())
	}
	ended := make(chan error, 1)
	go func() { ended <- wait(ctx) }()
	d.ask, d.answer = inW, bufio.NewReader(outR)
	d.end = sync.OnceValue(func() error {
		_ = errors.Join(inW.Close(), outR.Close())
		return <-ended
	})
	return nil
}

// Close drops what was not flushed.
func (d *Draft) Close() { _ = d.end() }

// Branch returns a branch's commit, or "" if there is none.
func (d *Draft) Branch(name string) (string, error) { return d.fetch(BranchRef(name)) }

// fetch reads an object into known, and returns its id, or "" if there is none of that name.
func (d *Draft) fetch(name string) (id string, err error) {
	fmt.Fprintln(d.ask, name)
	header, err := d.answer.ReadString('\n')
	if header == name+" missing\n" {
		return "", nil
	}
	var o object
	var size int
	if err == nil {
		_, err = fmt.Sscan(header, &id, &o.kind, &size)
	}
	if err == nil {
		o.data = make([]byte, size+1)
		_, err = io.ReadFull(d.answer, o.data)
	}
	if err != nil {
		return "", cmp.Or(d.end(), fmt.Errorf("git cat-file did not answer for %s: %w", name, err))
	}
	o.data = o.data[:size]
	d.known[id] = o
	return id, nil
}

// read returns an object's content, or false if it is of another kind or cannot be had.
func (d *Draft) read(id, kind string) ([]byte, bool) {
	if _, ok := d.known[id]; !ok {
		_, _ = d.fetch(id) // git's own merge then does the work, or says what is wrong
	}
	return d.known[id].data, d.known[id].kind == kind
}

// hash is the repository's hash function, which the length of its ids tells.
func (d *Draft) hash() hash.Hash {
	if d.idLength == 2*sha256.Size {
		return sha256.New()
	}
	return sha1.New()
}

func (d *Draft) add(o object) string {
	h := d.hash()
	fmt.Fprintf(h, "%s %d\x00%s", o.kind, len(o.data), o.data)
	id := hex.EncodeToString(h.Sum(nil))
	if _, ok := d.known[id]; !ok {
		d.known[id], d.unwritten = o, append(d.unwritten, o)
	}
	return id
}

// Commit makes an unsigned commit of a tree that is named by its id. The same arguments give the same commit.
func (d *Draft) Commit(tree string, parents []string, message string) string {
	d.idLength = len(tree)
	data := []byte("tree " + tree + "\n")
	for _, parent := range parents {
		data = fmt.Appendf(data, "parent %s\n", parent)
	}
	data = fmt.Appendf(data, "author %s\ncommitter %s\n\n%s", d.author, d.committer, strings.ToValidUTF8(message, "\uFFFD"))
	return d.add(object{"commit", data})
}

// Flush stores the new objects and syncs them to disk. They go to git as one pack: see gitformat-pack(5).
func (d *Draft) Flush(ctx context.Context) error {
	if len(d.unwritten) == 0 {
		return nil
	}
	pack := bytes.NewBuffer(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(d.unwritten))))
	z, _ := zlib.NewWriterLevel(pack, zlib.NoCompression) // the level is valid, and a buffer takes any write
	for _, o := range d.unwritten {
		first, rest := byte(1<<4|len(o.data)&15), uint64(len(o.data)>>4)
		if o.kind == "tree" {
			first += 1 << 4
		}
		pack.Write(binary.AppendUvarint([]byte{first | 0x80}, rest))
		z.Reset(pack)
		_, _ = z.Write(o.data)
		_ = z.Close()
	}
	h := d.hash()
	h.Write(pack.Bytes())
	pack.Write(h.Sum(nil))
	args := []string{"-c", "core.fsync=loose-object", "-c", "core.fsyncMethod=batch", "unpack-objects", "-q"}
	if len(d.unwritten) > mostLoose {
		args = []string{"index-pack", "--stdin"}
	}
	err := d.repo.stream(ctx, pack, io.Discard, args...)
	if err == nil {
		d.unwritten = nil
	}
	return err
}
