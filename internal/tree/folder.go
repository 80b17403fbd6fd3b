// Package tree reads, copies and changes trees of files that a sandbox may have
// written, or may be writing. It works by descriptor and follows no symlink at
// all: os.Root follows those that stay inside, such as one to .git/hooks.
package tree

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// A Folder is an open folder. Names in it are relative, with slashes.
type Folder struct {
	Rel string // from the folder that was opened by its path; "." for that one

	fd  int
	top string
}

const (
	folderFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	readFlags   = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	createFlags = unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL | unix.O_CLOEXEC
)

// Open opens a folder that no sandbox can replace.
func Open(dir string) (*Folder, error) {
	fd, err := unix.Open(dir, folderFlags, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: dir, Err: err}
	}
	return &Folder{Rel: ".", fd: fd, top: dir}, nil
}

// Close releases the folder.
func (f *Folder) Close() error { return unix.Close(f.fd) }

// Name returns the path of a name in the folder, from the top.
func (f *Folder) Name(name string) string {
	if f.Rel == "." {
		return name
	}
	return f.Rel + "/" + name
}

// Path returns the path that a name in the folder has on the host.
func (f *Folder) Path(name string) string { return filepath.Join(f.top, f.Rel, name) }

func (f *Folder) fail(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: f.Path(name), Err: err}
}

// Sub opens a folder in f.
func (f *Folder) Sub(name string) (*Folder, error) {
	sub := &Folder{Rel: path.Join(f.Rel, name), top: f.top}
	return sub, f.at("open", name, func(dir int, base string) (err error) {
		sub.fd, err = unix.Openat(dir, base, folderFlags, 0)
		return err
	})
}

// at calls do with the folder that holds name, and the last element.
func (f *Folder) at(op, name string, do func(dir int, base string) error) error {
	if !filepath.IsLocal(name) || path.Clean(name) != name {
		return f.fail(op, name, fs.ErrInvalid)
	}
	for dir, rest := f.fd, name; ; {
		first, after, deeper := strings.Cut(rest, "/")
		if !deeper {
			return f.fail(op, name, do(dir, first))
		}
		next, err := unix.Openat(dir, first, folderFlags, 0)
		if err != nil {
			return f.fail(op, name, err)
		}
		defer unix.Close(next)
		dir, rest = next, after
	}
}

// missing reports whether err means that a path leads nowhere, or through
// something that is no folder.
func missing(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// Stat describes what is at name, if anything, and does not read a file.
func (f *Folder) Stat(name string) (e Entry, err error) {
	err = f.at("stat", name, func(dir int, base string) error {
		var st unix.Stat_t
		if err := unix.Fstatat(dir, base, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return err
		}
		if e = entryOf(&st); e.Kind != Link {
			return nil
		}
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(dir, base, target)
		e.Sum = string(target[:max(n, 0)])
		return err
	})
	if missing(err) {
		return Entry{}, nil
	}
	return e, err
}

// ErrChanged reports a file that is no longer what it was a moment ago.
var ErrChanged = errors.New("it changed meanwhile")

var buffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// Read writes the plain file that e describes to w, and returns e with its sum.
// It reads no more than e.Size bytes. If e has a sum, the file must match it.
func (f *Folder) Read(name string, e Entry, w io.Writer) (Entry, error) {
	sum := sha256.New()
	err := f.at("read", name, func(dir int, base string) error {
		if e.Size == 0 {
			return nil
		}
		fd, err := openPlain(dir, base)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		buffer := buffers.Get().(*[128 << 10]byte)
		defer buffers.Put(buffer)
		n, err := io.CopyBuffer(io.MultiWriter(sum, w), io.LimitReader(descriptor(fd), e.Size), buffer[:])
		if err == nil && n < e.Size {
			return ErrChanged
		}
		return err
	})
	got := string(sum.Sum(nil))
	if missing(err) || err == nil && e.Sum != "" && e.Sum != got {
		err = f.fail("read", name, ErrChanged)
	}
	e.Sum = got
	return e, err
}

// Summed returns e, with its sum if it describes a plain file.
func (f *Folder) Summed(name string, e Entry) (Entry, error) {
	if e.Kind != File || e.Sum != "" {
		return e, nil
	}
	return f.Read(name, e, io.Discard)
}

func openPlain(dir int, name string) (int, error) {
	fd, err := unix.Openat(dir, name, readFlags, 0)
	if err != nil {
		return -1, err
	}
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		unix.Close(fd)
		return -1, ErrChanged
	}
	return fd, nil
}

// A descriptor is a plain file without the system calls that an os.File adds,
// which tell in a tree of small files.
type descriptor int

func (d descriptor) Read(p []byte) (int, error) {
	n, err := unix.Read(int(d), p)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return max(n, 0), err
}

func (d descriptor) Write(p []byte) (done int, err error) {
	for n := 0; done < len(p) && err == nil; done += max(n, 0) {
		n, err = unix.Write(int(d), p[done:])
	}
	return done, err
}

// RemoveAll is os.RemoveAll for a tree that nothing writes to any more, and that
// may have read-only folders.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() {
			_ = os.Chmod(path, 0o700) // what fails shows below
		}
		return nil
	})
	if err := os.RemoveAll(dir); err != nil {
		return fmt.Errorf("removing %s: %w", dir, err)
	}
	return nil
}
