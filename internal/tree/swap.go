package tree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// SwapFolder is where a Swap keeps the new files and the old. It is in the tree
// itself, as only there is a rename sure to work.
const SwapFolder = ".paddock-swap"

// A Swap makes many changes to a tree, or none. All that takes time or space is
// done first, and what remains is a rename for each file. If the process is
// killed, each path is as it was or as it should be, or for a moment absent, so
// the same changes can be made again.
type Swap struct {
	tree, stage *Folder
	changes     []Change // parents first
	undo        []func() error
	stuck       bool // the stage has old files that could not be put back
}

// Stage prepares changes, whose From must be as Stat found it. content writes
// the file that a change wants, on any goroutine. The caller sees to it that a
// tree has one Swap at a time.
func (f *Folder) Stage(ctx context.Context, changes []Change, content func(Change, io.Writer) error) (_ *Swap, err error) {
	s := &Swap{tree: f, changes: slices.SortedFunc(slices.Values(changes), func(a, b Change) int { return strings.Compare(a.Path, b.Path) })}
	if err := os.RemoveAll(f.Path(SwapFolder)); err != nil {
		return nil, err
	}
	if err := unix.Mkdirat(f.fd, SwapFolder, 0o700); err != nil {
		return nil, f.fail("mkdir", SwapFolder, err)
	}
	if s.stage, err = f.Sub(SwapFolder); err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16) // the disk takes many syncs as one
	group.Go(func() error {
		return s.write(".gitignore", 0o600, func(w io.Writer) error {
			_, err := io.WriteString(w, "*\n")
			return err
		})
	})
	for i, c := range s.changes {
		group.Go(func() error {
			switch {
			case ctx.Err() != nil:
				return ctx.Err()
			case c.To.Kind == Link:
				return f.fail("symlink", c.Path, unix.Symlinkat(c.To.Sum, s.stage.fd, staged(i)))
			case c.To.Kind == File:
				return s.write(staged(i), c.To.Perm, func(w io.Writer) error { return content(c, w) })
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func staged(i int) string { return fmt.Sprint("new-", i) }
func kept(i int) string   { return fmt.Sprint("old-", i) }

func (s *Swap) write(name string, perm uint32, fill func(io.Writer) error) error {
	fd, err := unix.Openat(s.stage.fd, name, createFlags, 0o600)
	if err != nil {
		return s.stage.fail("create", name, err)
	}
	defer unix.Close(fd)
	if err := fill(descriptor(fd)); err != nil {
		return err
	}
	return s.stage.fail("write", name, errors.Join(unix.Fchmod(fd, perm), unix.Fsync(fd)))
}

// Commit makes the changes. If one fails, or its path is no longer as it was,
// Commit takes back the others. A folder to remove stays if it is not empty.
func (s *Swap) Commit() (err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Rollback())
		}
	}()
	for i, c := range slices.Backward(s.changes) {
		if c.From.Kind != None && !c.replaces() {
			if err := s.remove(i, c); err != nil {
				return err
			}
		}
	}
	for i, c := range s.changes {
		if c.To.Kind != None {
			if err := s.put(i, c); err != nil {
				return err
			}
		}
	}
	return s.stage.fail("sync", ".", unix.Fsync(s.stage.fd))
}

// replaces reports whether one rename does it.
func (c Change) replaces() bool {
	return (c.From.Kind == File || c.From.Kind == Link) && (c.To.Kind == File || c.To.Kind == Link)
}

// expect leaves out the time of the last change of status, which moves when
// another name of the same file is swapped.
func expect(dir int, name string, want Entry) error {
	var st unix.Stat_t
	var now Entry
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err == nil {
		now = entryOf(&st)
	} else if !missing(err) {
		return err
	}
	if now.Kind != want.Kind || now.Size != want.Size || now.Stamp.Inode != want.Stamp.Inode || now.Stamp.Modified != want.Stamp.Modified {
		return ErrChanged
	}
	return nil
}

// step does one thing to a path, and notes how to take it back.
func (s *Swap) step(op, name string, do, undo func(dir int, base string) error) error {
	err := s.tree.at(op, name, do)
	if err == nil {
		s.undo = append(s.undo, func() error { return s.tree.at("put back", name, undo) })
	}
	return err
}

func (s *Swap) restore(i int) func(int, string) error {
	return func(dir int, base string) error { return unix.Renameat(s.stage.fd, kept(i), dir, base) }
}

func (s *Swap) remove(i int, c Change) error {
	if c.From.Kind != Dir {
		return s.step("remove", c.Path, func(dir int, base string) error {
			if err := expect(dir, base, c.From); err != nil {
				return err
			}
			return unix.Renameat(dir, base, s.stage.fd, kept(i))
		}, s.restore(i))
	}
	err := s.step("remove", c.Path,
		func(dir int, base string) error { return unix.Unlinkat(dir, base, unix.AT_REMOVEDIR) },
		func(dir int, base string) error { return unix.Mkdirat(dir, base, c.From.Perm) })
	if errors.Is(err, unix.ENOTEMPTY) && c.To.Kind == None {
		return nil
	}
	return err
}

func (s *Swap) put(i int, c Change) error {
	if c.To.Kind == Dir {
		return s.step("mkdir", c.Path,
			func(dir int, base string) error { return unix.Mkdirat(dir, base, c.To.Perm|0o700) },
			func(dir int, base string) error { return unix.Unlinkat(dir, base, unix.AT_REMOVEDIR) })
	}
	if c.replaces() {
		// A second name keeps the old file, and the path is never empty.
		err := s.step("replace", c.Path, func(dir int, base string) error {
			if err := expect(dir, base, c.From); err != nil {
				return err
			}
			if err := unix.Linkat(dir, base, s.stage.fd, kept(i), 0); err != nil {
				return errors.ErrUnsupported // by this file system, or for another's file
			}
			return unix.Renameat(s.stage.fd, staged(i), dir, base)
		}, s.restore(i))
		if !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		if err := s.remove(i, c); err != nil {
			return err
		}
	}
	return s.step("create", c.Path, func(dir int, base string) error {
		if err := expect(dir, base, Entry{}); err != nil {
			return err
		}
		return unix.Renameat(s.stage.fd, staged(i), dir, base)
	}, func(dir int, base string) error { return unix.Unlinkat(dir, base, 0) })
}

// Rollback takes back what Commit did.
func (s *Swap) Rollback() error {
	var errs []error
	for _, undo := range slices.Backward(s.undo) {
		errs = append(errs, undo())
	}
	s.undo = nil
	if err := errors.Join(errs...); err != nil {
		s.stuck = true
		return fmt.Errorf("%w; the old files are in %s: %w", ErrHalfDone, s.stage.Path("."), err)
	}
	return nil
}

// ErrHalfDone reports a Swap that could neither be finished nor taken back.
var ErrHalfDone = errors.New("some changes could not be taken back")

// Close drops the old files.
func (s *Swap) Close() error {
	s.stage.Close()
	if s.stuck {
		return nil
	}
	return os.RemoveAll(s.tree.Path(SwapFolder))
}
