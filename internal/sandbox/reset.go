package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/hint"
)

// A Reset puts agents' state in a project's home back to before their first start.
type Reset struct {
	Home  string
	Paths []string // in Home: what Do deletes

	opts Options
}

// PlanReset returns the Reset of opts.Agent or, if that is nil, of every agent.
func PlanReset(opts Options) (*Reset, error) {
	r := &Reset{Home: filepath.Join(opts.Project.User.HomesDir(opts.Project.Root), opts.Profile().Name), opts: opts}
	if err := errors.Join(opts.Profile().Check(), r.checkIdle()); err != nil {
		return nil, err
	}
	_ = os.Chmod(r.Home, 0o700) // a workload may have locked it
	home, err := os.OpenRoot(r.Home)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err != nil {
		return nil, err
	}
	defer home.Close()
	var names []string
	if all := opts.Agents(); opts.Agent != nil {
		names = opts.Agent.State(all)
	} else {
		for _, a := range all {
			names = append(names, a.State(nil)...)
		}
	}
	for _, name := range names {
		if name = reach(home, name); name != "" {
			r.Paths = append(r.Paths, name)
		}
	}
	slices.Sort(r.Paths)
	r.Paths = slices.Compact(r.Paths)
	return r, nil
}

// reach returns name, or a symlink that stands in for a folder above it, or ""
// if there is neither.
func reach(home *os.Root, name string) string {
	at := ""
	for step := range strings.SplitSeq(name, "/") {
		at = path.Join(at, step)
		info, err := home.Lstat(at)
		switch {
		case err != nil:
			return ""
		case at == name || info.Mode()&fs.ModeSymlink != 0:
			return at
		case info.IsDir():
			_ = home.Chmod(at, info.Mode().Perm()|0o700)
		}
	}
	return ""
}

// Do deletes Paths, and the marks of the hooks that ran in the home.
func (r *Reset) Do() error {
	// Again, as the user may have taken their time to agree.
	if err := r.checkIdle(); err != nil {
		return err
	}
	// First, so that a reset that is cut short still leads to a new set-up.
	for _, marks := range []string{"setup", "first"} {
		if err := os.RemoveAll(filepath.Join(r.opts.Project.State, marks, r.opts.Profile().Name)); err != nil {
			return err
		}
	}
	if len(r.Paths) == 0 {
		return nil
	}
	home, err := os.OpenRoot(r.Home)
	if err != nil {
		return err
	}
	defer home.Close()
	for _, name := range r.Paths {
		if home.RemoveAll(name) == nil {
			continue
		}
		// Some tools, such as Go, leave folders that are read-only.
		_ = fs.WalkDir(home.FS(), name, func(name string, e fs.DirEntry, err error) error {
			if err == nil && e.IsDir() {
				_ = home.Chmod(name, 0o700)
			}
			return nil
		})
		if err := home.RemoveAll(name); err != nil {
			return fmt.Errorf("resetting %s: %w", r.Home, err)
		}
	}
	return nil
}

func (r *Reset) checkIdle() error {
	p := r.opts.Project
	running, err := List(p.User)
	if slices.ContainsFunc(running, func(other Record) bool { return other.Project == p.Root }) {
		return hint.Wrap(errors.New("a sandbox of this project is running"), "paddock ps shows it; leave it, or run: paddock down")
	}
	return err
}
