// Package workspace decides how a project appears in a sandbox, and keeps what
// the host runs by itself out of the workload's reach.
package workspace

import (
	"os"
	"path/filepath"

	"paddock/internal/host"
)

// Root returns the project that dir belongs to: the nearest git checkout, or
// else dir itself. A home folder kept in git does not count.
func Root(u *host.User, dir string) string {
	for at := dir; !host.Within(at, u.Home); at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return at
		}
	}
	return dir
}
