package bwrap

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/backend"
)

// openPath opens path for mounting. It refuses a symlink on the way, and opens
// a last one itself.
func openPath(path string) (fd int, st unix.Stat_t, err error) {
	fd, err = unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return -1, st, err
	}
	if err = unix.Fstat(fd, &st); err != nil {
		unix.Close(fd)
	}
	return fd, st, err
}

// bind shows from, and the mounts below it, at to.
func bind(from, to string, attrs uint64) error {
	source, was, err := openPath(from)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	target, _, err := openPath(to)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	if was.Mode&unix.S_IFMT == unix.S_IFLNK && strings.HasPrefix(from, hostRoot) {
		return unix.ELOOP // swapped in, by another sandbox perhaps
	}
	tree, err := unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if attrs != 0 {
		if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attrs}); err != nil {
			return err
		}
	}
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

func (s steps) apply() error {
	for _, c := range s.Covers {
		if err := c.apply(); err != nil {
			return fmt.Errorf("protecting %s: %w", c.Path, err)
		}
	}
	for _, dir := range s.Pins {
		if err := pin(dir); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("protecting %s: %w", dir, err)
		}
	}
	return nil
}

// pin keeps a folder from being renamed. The kernel refuses that for any folder
// with a mount on it anywhere in the namespace, so the mount goes on a copy
// backstage. In place, it would make moving a file out of the folder fail with
// EXDEV, and with it git mv.
func pin(dir string) error {
	if err := bind(dir, pinStack, 0); err != nil {
		return err
	}
	return bind(emptyDir, pinStack, 0)
}

func (c cover) apply() error {
	if c.From != "" {
		return bind(c.From, c.Path, 0)
	}
	fd, st, err := openPath(c.Path)
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	if err != nil {
		return err
	}
	unix.Close(fd)
	from, isDir := c.Path, st.Mode&unix.S_IFMT == unix.S_IFDIR
	switch {
	case c.Kind == backend.Hide && isDir:
		from = emptyDir
	case c.Kind == backend.Hide:
		from = emptyFile
	case c.Kind == backend.Redirect:
		dir, err := os.MkdirTemp(scratch, "")
		if err != nil {
			return err
		}
		from = dir + "/link"
		if err := os.Symlink(c.Target, from); err != nil {
			return err
		}
	}
	return bind(from, c.Path, unix.MOUNT_ATTR_RDONLY)
}
