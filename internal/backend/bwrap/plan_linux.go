package bwrap

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/backend"
	"paddock/internal/hint"
	"paddock/internal/host"
)

const (
	// backstage holds what the mount code needs and the workload must not
	// reach. It has mode 0 on a read-only file system.
	backstage = "/run/paddock/backstage"
	emptyDir  = backstage + "/empty-dir"
	emptyFile = backstage + "/empty-file"
	pinStack  = backstage + "/pins"
	scratch   = backstage + "/scratch"
	hostRoot  = backstage + "/host" // until the guest has taken what it needs
)

// A setup is the guest's share of building a sandbox.
type setup struct {
	Mounts  []backend.Mount // none lies in another
	Files   []backend.File
	Steps   steps
	AsRoot  bool
	Limited bool // whether the number of processes will be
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

// arguments returns bubblewrap's share, which is the same for every sandbox.
func arguments() ([]string, error) {
	self, err := os.Executable()
	uid, gid := backend.Identity()
	// There is no --dev: it would put the guest in a second user namespace,
	// where its capabilities do not cover the mounts and the network.
	args := []string{
		"--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--as-pid-1",
		"--hostname", backend.Hostname, "--uid", strconv.Itoa(uid), "--gid", strconv.Itoa(gid),
		"--cap-drop", "ALL", "--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_NET_ADMIN",
		"--cap-add", "CAP_DAC_READ_SEARCH", "--cap-add", "CAP_SETPCAP",
		"--proc", "/proc", "--ro-bind", self, guestPath, "--dev-bind", "/", hostRoot,
	}
	// A guest that was built with cgo needs these to start.
	for _, dir := range backend.SystemFolders {
		if link, err := os.Readlink(dir); err == nil {
			args = append(args, "--symlink", link, dir)
		} else {
			args = append(args, "--ro-bind-try", dir, dir)
		}
	}
	return append(args, guestPath, GuestRole), err
}

func plan(spec backend.Spec) (setup, error) {
	// What a mount covers is not made, or it would be made on the host.
	files := slices.DeleteFunc(slices.Clone(spec.Files), func(f backend.File) bool { return spec.Showing(f.Path) >= 0 })
	s := setup{Files: files, AsRoot: os.Getuid() == 0, Limited: spec.Limits.Processes > 0}
	var nested []cover
	for i, m := range spec.Mounts {
		if spec.Showing(m.Target) != i {
			continue
		}
		if own := "/run/paddock"; host.Within(m.Target, own) || host.Within(own, m.Target) && !m.Own || host.Within("/proc", m.Target) {
			return s, hint.Wrap(fmt.Errorf("nothing can be mounted at %s, which holds the sandbox's own files", m.Target), "choose another place with at, under [[mounts]]")
		}
		if outer := spec.Showing(filepath.Dir(m.Target)); outer >= 0 {
			at := fmt.Sprint(backstage, "/mount-", i)
			nested, m.Target = append(nested, cover{backend.Guard{Path: m.Target}, at}), at
		}
		s.Mounts = append(s.Mounts, m)
	}
	s.Steps = guardSteps(spec, spec.Guards, nested)
	return s, nil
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
