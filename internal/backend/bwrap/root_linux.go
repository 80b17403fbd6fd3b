package bwrap

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/backend"
)

// build finishes the file system that bubblewrap began.
func (s setup) build() error {
	for _, c := range s.Checks {
		if dev, ino, err := identify(c.Path); err != nil || dev != c.Dev || ino != c.Ino {
			return fmt.Errorf("what is mounted at %s changed while the sandbox started", c.Path)
		}
	}
	for _, step := range []func() error{makeBackstage, makeDev, s.makeFiles, makeEtc, s.Steps.apply, s.seal} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func makeBackstage() error {
	for _, dir := range []string{emptyDir, pinStack} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
	}
	if err := os.WriteFile(emptyFile, nil, 0o444); err != nil {
		return err
	}
	return mountNew("tmpfs", scratch, "mode=700")
}

func mountNew(kind, dir, options string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(kind, dir, kind, unix.MS_NOSUID, options); err != nil {
		return fmt.Errorf("mounting %s: %w", dir, err)
	}
	return nil
}

func makeDev() error {
	if err := mountNew("devpts", "/dev/pts", "newinstance,ptmxmode=0666,mode=620"); err != nil {
		return err
	}
	if err := mountNew("tmpfs", "/dev/shm", "mode=1777"); err != nil {
		return err
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		if err := show(hostDev+"/"+name, "/dev/"+name); err != nil {
			return err
		}
	}
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2",
	} {
		if err := os.Symlink(target, "/dev/"+name); err != nil {
			return err
		}
	}
	return nil
}

func (s setup) makeFiles() error {
	for _, f := range s.Files {
		if err := makeFile(f); err != nil {
			return err
		}
	}
	return nil
}

func makeFile(f backend.File) error {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o755); err != nil {
		return err
	}
	if f.Link != "" {
		return os.Symlink(f.Link, f.Path)
	}
	return os.WriteFile(f.Path, f.Data, 0o644)
}

func makeEtc() error {
	for _, pattern := range etcEntries {
		matches, _ := filepath.Glob(hostEtc + "/" + pattern)
		for _, from := range matches {
			to := strings.TrimPrefix(from, backstage)
			if _, err := os.Lstat(to); err == nil {
				continue // the Spec has its own
			}
			if err := show(from, to); err != nil {
				return err
			}
		}
	}
	return nil
}

// show binds from at a new path of the root, read-only: root's workload owns
// the host's /dev/null, and could otherwise change its mode.
func show(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	point := backend.File{Path: to}
	if info.Mode()&os.ModeSymlink != 0 {
		if point.Link, err = os.Readlink(from); err != nil {
			return err
		}
		return makeFile(point)
	}
	if info.IsDir() {
		err = os.MkdirAll(to, 0o755)
	} else {
		err = makeFile(point)
	}
	if err == nil {
		err = bind(from, to, unix.MOUNT_ATTR_RDONLY)
	}
	if err != nil {
		return fmt.Errorf("mounting %s: %w", to, err)
	}
	return nil
}

// seal makes read-only what only the set-up had to write.
func (s setup) seal() error {
	// The guest is about to lose the right to listen on 53, 80 and 443.
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0); err != nil {
		return err
	}
	// Loopback has no congestion. Where the host's default is BBR, its pacing
	// would cost a download a third of its speed.
	_ = os.WriteFile("/proc/sys/net/ipv4/tcp_congestion_control", []byte("reno"), 0)
	if err := bind("/proc/sys", "/proc/sys", unix.MOUNT_ATTR_RDONLY); err != nil {
		return fmt.Errorf("protecting /proc/sys: %w", err)
	}
	if err := os.Chmod(backstage, 0); err != nil {
		return err
	}
	readOnly := []string{"/"}
	if s.AsRoot {
		// To the kernel, root's workload owns /proc, where some files act on
		// the whole machine without asking for a capability.
		readOnly = append(readOnly, "/proc")
	}
	for _, dir := range readOnly {
		if err := unix.MountSetattr(unix.AT_FDCWD, dir, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return fmt.Errorf("protecting %s: %w", dir, err)
		}
	}
	return nil
}
