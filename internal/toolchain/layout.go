// Package toolchain finds what the user's installed tools need in a sandbox:
// their files, their mirrors and their registries, but not their credentials.
package toolchain

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/host"
)

// A Layout is where the user's tools are.
type Layout struct {
	Paths       []string          // to show read-only; they may overlap or be missing
	Credentials []string          // files among them to hide
	Env         map[string]string // what the tools need to find themselves

	user *host.User
	seen map[string]bool
}

// markers are found in a folder that holds an installation and nothing else.
var markers = []string{
	"lib/node_modules", "pyvenv.cfg", "conda-meta", "pkg/tool", "lib/rustlib", "lib/jvm.cfg", "Cellar", "tools/image", "bin/m2.conf",
}

// credentials are where an installation keeps settings that may hold tokens.
var credentials = []string{"etc/npmrc", ".npmrc", "pip.conf", ".condarc", "condarc", "conda-meta/state", "pkgs/urls", "pkgs/urls.txt", "conf/settings.xml"}

// managers maps a version manager's folder to the variable that names it, as
// HOME is another folder inside.
var managers = map[string]string{
	"pyenv": "PYENV_ROOT", "rbenv": "RBENV_ROOT", "nodenv": "NODENV_ROOT", "goenv": "GOENV_ROOT", "jenv": "JENV_ROOT",
	"asdf": "ASDF_DATA_DIR", "mise": "MISE_DATA_DIR", "volta": "VOLTA_HOME",
}

var passedOn = []string{
	"JAVA_HOME", "GOROOT", "DOTNET_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN",
}

// Find returns the tools on the user's PATH, and further programs. It runs none
// and walks no tree, since every start waits for it.
func Find(u *host.User, programs ...string) Layout {
	l := Layout{Env: map[string]string{}, user: u, seen: map[string]bool{}}
	for _, name := range passedOn {
		if value := u.Getenv(name); value != "" {
			l.Env[name] = value
		}
	}
	for _, dir := range u.Path() {
		l.addFolder(dir)
	}
	for _, path := range programs {
		l.addProgram(path)
	}
	// A project's .venv leads to one of these, although they are not on PATH.
	l.Paths = append(l.Paths, uvPythons(u), filepath.Join(cmp.Or(u.Getenv("PYENV_ROOT"), u.Expand("~/.pyenv")), "versions"))
	return l
}

func uvPythons(u *host.User) string {
	return cmp.Or(u.Getenv("UV_PYTHON_INSTALL_DIR"), filepath.Join(filepath.Dir(u.DataDir()), "uv/python"))
}

// addFolder adds a folder of programs, and what its symlinks lead to.
func (l *Layout) addFolder(dir string) {
	resolved, ok := l.resolve(dir)
	if !ok || l.seen[resolved] || isSystem(resolved) && !strings.HasPrefix(resolved, "/usr/local/") {
		return
	}
	l.seen[resolved] = true
	entries, err := os.ReadDir(resolved)
	if err != nil {
		return
	}
	l.Paths = append(l.Paths, dir)
	l.addInstallation(resolved)
	for _, e := range entries {
		if e.Name() == "rustup" {
			l.Env["RUSTUP_HOME"] = cmp.Or(l.user.Getenv("RUSTUP_HOME"), l.user.Expand("~/.rustup"))
			l.Paths = append(l.Paths, l.Env["RUSTUP_HOME"])
		}
		if path := filepath.Join(resolved, e.Name()); e.Type() == os.ModeSymlink {
			// One that stays in this folder adds nothing.
			if target, _ := os.Readlink(path); strings.Contains(target, "/") {
				l.addProgram(path)
			}
		}
	}
}

// resolve refuses a path that a sandbox, now or earlier, could have pointed at
// the user's secrets.
func (l *Layout) resolve(path string) (string, bool) {
	route := host.Route(path)
	links, resolved := route[:len(route)-1], route[len(route)-1]
	return resolved, l.user.TrustsRoute(route) && !slices.ContainsFunc(links, l.user.WasWorkspace) && !isWindows(resolved)
}

// addProgram adds a program that lies outside the folders on PATH.
func (l *Layout) addProgram(path string) {
	resolved, ok := l.resolve(path)
	if info, err := os.Stat(resolved); !ok || err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return
	}
	dir := filepath.Dir(resolved)
	if outer, _, isPackage := strings.Cut(resolved, "/node_modules/"); isPackage {
		l.Paths = append(l.Paths, outer+"/node_modules")
	} else if filepath.Base(dir) == "bin" || strings.HasPrefix(dir, "/opt/") {
		l.addFolder(dir)
	}
	l.Paths = append(l.Paths, path)
}

// addInstallation adds what belongs to a folder of programs.
func (l *Layout) addInstallation(dir string) {
	prefix, kind := filepath.Dir(dir), filepath.Base(dir)
	if !slices.Contains([]string{"bin", "sbin", "condabin", "shims"}, kind) || isSystem(prefix) || host.Within(prefix, l.user.Home) {
		return
	}
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(prefix, name))
		return err == nil
	}
	variable := managers[strings.TrimPrefix(filepath.Base(prefix), ".")]
	// ~/.local also holds the data of every other program.
	shared := host.Within(prefix, l.user.DataDir()) || host.Within(prefix, l.user.ConfigDir()) || prefix == l.user.Expand("~/.local")
	whole := !shared && !l.user.WasWorkspace(prefix) && (variable != "" || slices.ContainsFunc(markers, has))
	if !whole {
		for _, name := range []string{"lib", "lib64", "libexec", "include", "pyvenv.cfg"} {
			if path := filepath.Join(prefix, name); has(name) {
				if _, ok := l.resolve(path); ok {
					l.Paths = append(l.Paths, path)
				}
			}
		}
		return
	}
	if variable != "" {
		l.Env[variable] = prefix
	}
	if slices.Contains(l.Paths, prefix) {
		return
	}
	l.Paths = append(l.Paths, prefix)
	l.addCredentials(prefix, credentials)
	for _, pattern := range []string{"versions/*", "envs/*", "installs/*/*"} {
		inner, _ := fs.Glob(os.DirFS(prefix), pattern)
		for _, name := range inner {
			l.addCredentials(filepath.Join(prefix, name), []string{"etc/npmrc", "pip.conf", ".condarc", "conda-meta/state"})
		}
	}
}

func (l *Layout) addCredentials(prefix string, names []string) {
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(prefix, name)); err == nil {
			l.Credentials = append(l.Credentials, host.Resolve(filepath.Join(prefix, name)))
		}
	}
}

func isSystem(path string) bool {
	return slices.ContainsFunc([]string{"/usr", "/bin", "/sbin", "/nix/store", "/gnu/store"}, func(dir string) bool { return host.Within(dir, path) })
}

// isWindows spots the drives that WSL puts on PATH. They are slow, and their
// programs cannot run inside.
func isWindows(path string) bool {
	rest, ok := strings.CutPrefix(path, "/mnt/")
	return ok && len(rest) > 1 && rest[1] == '/'
}
