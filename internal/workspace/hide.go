package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"paddock/internal/backend"
	"paddock/internal/hint"
	"paddock/internal/host"
)

const maxHidden = 5000 // each is a mount

// hidden holds paths that count from the project's root.
type hidden struct {
	paths   []string
	tracked []string // the files at or below them that git tracks
}

// patterns returns lines for a gitignore file, or with attributes for a
// gitattributes file.
func (hidden) patterns(paths []string, attributes string) (text string) {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", "[[:space:]]", "\t", "?", "\n", "?", "\r", "?")
	for _, path := range paths {
		text += "/" + escape.Replace(path) + attributes + "\n"
	}
	return text
}

func (w *Workspace) hide(ctx context.Context, r repo) (err error) {
	matches := w.matches(true)
	for _, path := range matches {
		if rel, ok := strings.CutPrefix(path, w.opts.Root+"/"); ok {
			w.hidden.paths = append(w.hidden.paths, rel)
		}
	}
	if w.hidden.tracked, err = w.tracked(ctx, r); err != nil {
		return err
	}
	if len(w.hidden.tracked) > 0 {
		w.opts.Notify("git tracks " + brief(w.hidden.tracked) + ": hidden, but what was committed can be read from the history\n" +
			"git stash and git reset --hard will fail inside; git rm --cached stops the tracking")
	}
	for _, path := range matches {
		w.hidePath(path)
	}
	if len(w.guards) > maxHidden {
		return hint.Wrap(fmt.Errorf("hide matches more than %d files", maxHidden), "hide the folders that hold them")
	}
	return nil
}

// hidePath keeps the names in a folder with tracked files, or git would take
// those as deleted.
func (w *Workspace) hidePath(path string) {
	prefix := strings.TrimPrefix(path, w.opts.Root+"/") + "/"
	if isDir(path) && slices.ContainsFunc(w.hidden.tracked, func(file string) bool { return strings.HasPrefix(file, prefix) }) {
		if entries, err := os.ReadDir(path); err == nil {
			w.guard(backend.Guard{Path: path, Kind: backend.ReadOnly})
			for _, e := range entries {
				w.hidePath(filepath.Join(path, e.Name()))
			}
			return
		}
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSymlink {
		w.guard(backend.Guard{Path: path, Kind: backend.ReadOnly}) // what it leads to is a match of its own
	} else {
		w.guard(backend.Guard{Path: path, Kind: backend.Hide})
	}
}

// matches returns what the globs match now. Those with ** need a walk, and
// count only if deep is set.
func (w *Workspace) matches(deep bool) (paths []string) {
	var walked []string
	paths = slices.Clone(w.opts.Conceal)
	for _, glob := range w.opts.Hide {
		glob = w.opts.User.Expand(glob)
		for _, base := range append([]string{w.opts.Root}, w.opts.Bases...) {
			pattern := filepath.Clean(from(escapeGlob(base), glob))
			if strings.Contains(glob, "**") {
				walked = append(walked, pattern)
				continue
			}
			found, _ := doublestar.FilepathGlob(pattern)
			paths = append(paths, found...)
		}
	}
	if deep && len(walked) > 0 {
		for _, root := range append([]string{w.opts.Root}, w.opts.Writable...) {
			_ = filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
				// What cannot be listed may hold a match.
				if err == nil && !slices.ContainsFunc(walked, func(p string) bool { return doublestar.MatchUnvalidated(p, path) }) {
					return nil
				}
				if paths = append(paths, path); e != nil && e.IsDir() {
					return fs.SkipDir
				}
				return nil
			})
		}
	}
	var resolved []string
	for _, path := range paths {
		route := host.Route(path)
		// A planted symlink must not hide the system, or the whole project.
		if end := route[len(route)-1]; len(route) > 1 && isDir(end) && !strings.HasPrefix(end, w.opts.Root+"/") {
			route = route[:len(route)-1]
		}
		resolved = append(resolved, route...)
	}
	slices.Sort(resolved)
	return slices.DeleteFunc(slices.Compact(resolved), func(path string) bool { return !exists(path) })
}

func escapeGlob(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(path)
}

func (w *Workspace) tracked(ctx context.Context, r repo) ([]string, error) {
	if r.gitDir == "" || len(w.hidden.paths) == 0 || len(w.hidden.paths) > maxHidden {
		return nil, nil
	}
	return cached(w.opts.State, append([]string{"tracked"}, w.hidden.paths...), func() ([]string, []string, error) {
		out, err := git(ctx, w.opts.User, nil, append([]string{
			"-c", "core.fsmonitor=false", "--literal-pathspecs", "--git-dir", r.gitDir, "--work-tree", r.checkout, "-C", r.checkout,
			"ls-files", "--sparse", "-z", "--",
		}, w.hidden.paths...)...)
		if errors.Is(err, exec.ErrNotFound) {
			return nil, nil, nil
		}
		if err != nil {
			w.opts.Notify(fmt.Sprint("cannot tell whether git tracks the hidden files: ", err))
			return nil, nil, nil
		}
		return strings.FieldsFunc(out, func(c rune) bool { return c == 0 }), []string{r.gitDir + "/index"}, nil
	})
}

// Prepare returns a command to run inside before the workload, or nil. Git
// takes a file of another size as changed without asking the filter, until the
// index has been refreshed.
func (w *Workspace) Prepare() []string {
	if len(w.hidden.tracked) == 0 || !w.opts.Live {
		return nil
	}
	return append([]string{"git", "-C", w.opts.Root, "update-index", "-q", "--"}, w.hidden.tracked...)
}
