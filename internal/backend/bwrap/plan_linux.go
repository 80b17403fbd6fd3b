package bwrap

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/backend"
	"paddock/internal/host"
)

const (
	guestPath = "/run/paddock/bin/paddock"
	// backstage holds what the mount code needs and the workload must not
	// reach. It has mode 0 on a read-only file system.
	backstage = "/run/paddock/backstage"
	emptyDir  = backstage + "/empty-dir"
	emptyFile = backstage + "/empty-file"
	pinStack  = backstage + "/pins"
	scratch   = backstage + "/scratch"
	hostEtc   = backstage + "/etc"
	hostDev   = backstage + "/dev"
)

// A setup is the guest's share of building a sandbox.
type setup struct {
	Files  []backend.File
	Checks []identity
	Steps  steps
	AsRoot bool
}

// An identity is the file that a path inside must turn out to be.
type identity struct {
	Path     string
	Dev, Ino uint64
}

// steps are mounts on paths that a workload can change.
type steps struct {
	Pins   []string // folders that must not be renamed
	Covers []cover  // outermost first
}

// A cover is a guard or, if From is set, a mount within another.
type cover struct {
	backend.Guard
	From string
}

// plan divides spec between bubblewrap and the guest.
func plan(spec backend.Spec) (args []string, s setup, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, s, err
	}
	uid, gid := backend.Identity()
	// There is no --dev: it would put the guest in a second user namespace,
	// where its capabilities do not cover the mounts and the network.
	args = []string{
		"--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--as-pid-1",
		"--hostname", backend.Hostname, "--uid", strconv.Itoa(uid), "--gid", strconv.Itoa(gid),
		"--cap-drop", "ALL", "--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_NET_ADMIN",
		"--cap-add", "CAP_DAC_READ_SEARCH", "--cap-add", "CAP_SETPCAP",
		"--proc", "/proc", "--perms", "1777", "--tmpfs", "/tmp", "--perms", "1777", "--tmpfs", "/var/tmp",
		"--ro-bind", self, guestPath, "--ro-bind", "/etc", hostEtc, "--dev-bind", "/dev", hostDev,
	}
	for _, dir := range backend.SystemFolders {
		if link, err := os.Readlink(dir); err == nil {
			args = append(args, "--symlink", link, dir)
		} else {
			args = append(args, "--ro-bind-try", dir, dir)
		}
	}
	s = setup{Files: spec.Files, AsRoot: os.Getuid() == 0}
	var nested []cover
	for i, m := range spec.Mounts {
		if spec.Showing(m.Target) != i {
			continue
		}
		at := m.Target
		if outer := spec.Showing(filepath.Dir(at)); outer >= 0 {
			at = fmt.Sprint(backstage, "/mount-", i)
			nested = append(nested, cover{backend.Guard{Path: m.Target}, at})
		}
		dev, ino, err := identify(m.Source)
		if err != nil {
			return nil, s, fmt.Errorf("mounting %s: %w", m.Source, err)
		}
		s.Checks = append(s.Checks, identity{at, dev, ino})
		flag := "--ro-bind"
		if m.Writable {
			flag = "--bind"
		}
		args = append(args, flag, m.Source, at)
	}
	s.Steps = guardSteps(spec, spec.Guards, nested)
	return append(args, guestPath, GuestRole), s, nil
}

// identify names the file at path. Bubblewrap follows symlinks, so one swapped
// in by another sandbox would otherwise choose what is mounted.
func identify(path string) (dev, ino uint64, err error) {
	fd, st, err := openPath(path)
	if err != nil {
		return 0, 0, err
	}
	unix.Close(fd)
	if st.Mode&unix.S_IFMT == unix.S_IFLNK {
		return 0, 0, unix.ELOOP
	}
	return st.Dev, st.Ino, nil
}

func guardSteps(spec backend.Spec, guards []backend.Guard, nested []cover) steps {
	s := steps{Covers: nested}
	placed := spec.Inside(guards)
	for _, g := range placed {
		covered := slices.ContainsFunc(placed, func(h backend.Guard) bool {
			return h.Kind == backend.Hide && h != g && host.Within(h.Path, g.Path)
		})
		if !covered {
			s.Covers = append(s.Covers, cover{Guard: g})
		}
	}
	slices.SortStableFunc(s.Covers, func(a, b cover) int {
		// On one path a mount goes first, and the strongest guard ends on top.
		return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(b.From, a.From), cmp.Compare(a.Kind, b.Kind))
	})
	// A mount moves with the folder above it, which would leave the old name
	// free for a file with no guard.
	for _, c := range s.Covers {
		for dir := filepath.Dir(c.Path); dir != "/"; dir = filepath.Dir(dir) {
			if renamable(spec, dir) {
				s.Pins = append(s.Pins, dir)
			}
		}
	}
	slices.Sort(s.Pins)
	s.Pins = slices.Compact(s.Pins)
	return s
}

func renamable(spec backend.Spec, dir string) bool {
	if i := spec.Showing(dir); i >= 0 {
		return spec.Mounts[i].Writable && dir != spec.Mounts[i].Target
	}
	return strings.HasPrefix(dir, "/tmp/") || strings.HasPrefix(dir, "/var/tmp/") || strings.HasPrefix(dir, "/dev/shm/")
}
