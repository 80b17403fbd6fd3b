package tree

import (
	"errors"
	"iter"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// Kind is what is at a path.
type Kind uint8

// The kinds. Their numbers are stored.
const (
	None Kind = iota
	File
	Dir
	Link
	Special // a socket, a FIFO or a device
)

// An Entry describes what is at a path. The zero value means that nothing is.
type Entry struct {
	Kind  Kind
	Perm  uint32 // without setuid and the like
	Size  int64
	Sum   string // a file's SHA-256, once it has been read; a symlink's target
	Stamp Stamp
}

// A Stamp differs once a file has been written or replaced, unless that was
// within the same tick of the clock.
type Stamp struct {
	Inode             uint64
	Modified, Changed int64 // in nanoseconds; no program can set Changed back
}

// Same reports whether two entries are known to have the same content and mode.
// Folders are all the same.
func (e Entry) Same(other Entry) bool {
	if e.Kind == File && (e.Sum == "" || e.Perm != other.Perm) {
		return false
	}
	return e.Kind == other.Kind && e.Sum == other.Sum
}

func entryOf(st *unix.Stat_t) Entry {
	e := Entry{Kind: Special, Perm: uint32(st.Mode) & 0o777, Stamp: Stamp{st.Ino, st.Mtim.Nano(), st.Ctim.Nano()}} //nolint:unconvert // it is narrower on macOS
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		e.Kind, e.Size = File, st.Size
	case unix.S_IFDIR:
		e.Kind = Dir
	case unix.S_IFLNK:
		e.Kind = Link
	}
	return e
}

// A Change turns what is at a path into something else.
type Change struct {
	Path     string
	From, To Entry
}

// Verb says what the change does, in a word.
func (c Change) Verb() string {
	switch {
	case c.From.Kind == None:
		return "add"
	case c.To.Kind == None:
		return "delete"
	}
	return "change"
}

// OnlyFolder reports whether the change does no more than make or remove a folder.
func (c Change) OnlyFolder() bool {
	return (c.From.Kind == None || c.From.Kind == Dir) && (c.To.Kind == None || c.To.Kind == Dir)
}

// Up yields a relative path, and then each folder above it but the top.
func Up(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for at := name; at != "." && at != "/" && yield(at); {
			at = path.Dir(at)
		}
	}
}

// A Set holds relative paths, each of which stands for all below it too.
type Set map[string]bool

// Covers reports whether name or a folder above it is in the set.
func (s Set) Covers(name string) bool {
	for at := range Up(name) {
		if s[at] {
			return true
		}
	}
	return false
}

// Now returns the time by the clock that stamps the files in dir, a folder of
// paddock's own. That clock runs behind the system's.
func Now(dir string) (int64, error) {
	var st unix.Stat_t
	err := errors.Join(os.Chmod(dir, 0o700), unix.Stat(dir, &st))
	return st.Ctim.Nano(), err
}
