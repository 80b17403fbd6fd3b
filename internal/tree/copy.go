package tree

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// A larger file is left to the kernel, which may share its blocks.
const maxSummed = 1 << 20

// Copy copies one entry of f to the same name in to; a folder is made empty, and
// writable. It returns e with a sum, unless it is a large file, and the copy's
// stamp.
func (f *Folder) Copy(name string, e Entry, to *Folder) (_ Entry, copied Stamp, err error) {
	switch e.Kind {
	case Dir:
		return e, copied, to.fail("mkdir", name, unix.Mkdirat(to.fd, name, e.Perm|0o700))
	case Link:
		return e, copied, to.fail("symlink", name, unix.Symlinkat(e.Sum, to.fd, name))
	}
	fd, err := unix.Openat(to.fd, name, createFlags, e.Perm)
	if err != nil {
		return e, copied, to.fail("create", name, err)
	}
	if e.Size <= maxSummed {
		e, err = f.Read(name, e, descriptor(fd))
	} else {
		err = f.fail("copy", name, f.copyLarge(name, e.Size, fd))
	}
	if err == nil {
		copied, err = to.finish(name, fd, e)
	}
	if err = errors.Join(err, unix.Close(fd)); err != nil {
		_ = unix.Unlinkat(to.fd, name, 0)
	}
	return e, copied, err
}

func (f *Folder) copyLarge(name string, size int64, to int) error {
	fd, err := openPlain(f.fd, name)
	if err != nil {
		return err
	}
	from := os.NewFile(uintptr(fd), name)
	defer from.Close()
	if to, err = unix.FcntlInt(uintptr(to), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		return err
	}
	out := os.NewFile(uintptr(to), name)
	if _, err = io.CopyN(out, from, size); errors.Is(err, io.EOF) {
		err = ErrChanged
	}
	return errors.Join(err, out.Close())
}

// finish gives a new file e's time, which build tools go by, and the mode bits
// that the umask took.
func (f *Folder) finish(name string, fd int, e Entry) (Stamp, error) {
	at := unix.NsecToTimespec(e.Stamp.Modified)
	var st unix.Stat_t
	err := errors.Join(unix.UtimesNanoAt(f.fd, name, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW), unix.Fstat(fd, &st))
	if err == nil && entryOf(&st).Perm != e.Perm {
		err = errors.Join(unix.Fchmod(fd, e.Perm), unix.Fstat(fd, &st))
	}
	return entryOf(&st).Stamp, f.fail("create", name, err)
}
