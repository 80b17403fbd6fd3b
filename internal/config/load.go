package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/hint"
	"paddock/internal/host"
	"paddock/internal/recipe"
)

// Sources says where the layers come from.
type Sources struct {
	User  *host.User
	Dir   string // where the search for the project's file starts
	File  string // the project's file, if named
	Flags Config

	NoProject bool // whether to leave out the project's file

	// SharedName returns a name that a file has in common with the same file in
	// the other worktrees of its repository, or "". It may be nil.
	SharedName func(path string) string
}

// Load merges the layers. If the project's file needs the user's consent, the
// error is an *UntrustedError.
func Load(s Sources) (*Config, error) {
	c := &Config{Profile: "default", Sandbox: Sandbox{Backend: BackendAuto, Workspace: WorkspaceLive}, Agents: recipe.Builtin()}
	if err := s.addRecipes(c); err != nil {
		return nil, err
	}
	user, err := readFile(s.userPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if user != nil {
		c.merge(user.config)
		c.Files = append(c.Files, user.path)
	}
	project, err := s.project()
	if err != nil {
		return nil, err
	}
	if err := s.checkTrust(project); err != nil {
		return nil, err
	}
	if project != nil {
		c.merge(project.config)
		c.Files, c.ProjectFile = append(c.Files, project.path), project.path
	}
	env := fromEnv(s.User)
	if bad := env.check(); bad != nil {
		return nil, fmt.Errorf("%s: %w", variableFor(bad.key), bad.err)
	}
	if bad := s.Flags.check(); bad != nil && bad.key == "agent" {
		return nil, hint.Wrap(fmt.Errorf("there is no agent %q", s.Flags.Agent), "run any program with: paddock sh -- PROGRAM")
	} else if bad != nil {
		return nil, fmt.Errorf("--%s: %w", flagFor[bad.key], bad.err)
	}
	c.merge(env)
	c.merge(s.Flags)
	return c, nil
}

func (s Sources) userPath() string { return filepath.Join(s.User.ConfigDir(), FileName) }

// candidates returns where the project's file may be, nearest first.
func (s Sources) candidates() (paths []string) {
	if s.NoProject {
		return nil
	}
	if s.File != "" {
		path := Abs(s.Dir, s.User.Expand(s.File))
		return []string{filepath.Join(host.Resolve(filepath.Dir(path)), filepath.Base(path))}
	}
	userDir := host.Resolve(s.User.ConfigDir())
	for dir := s.Dir; ; dir = filepath.Dir(dir) {
		if dir != userDir {
			paths = append(paths, filepath.Join(dir, FileName))
		}
		if dir == "/" {
			return paths
		}
	}
}

// project returns the project's file, or nil if it has none.
func (s Sources) project() (*file, error) {
	for _, path := range s.candidates() {
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) && s.File == "" {
			continue
		}
		f, err := readFile(path)
		if err != nil {
			return nil, err
		}
		if key := f.config.hostCommand(); key != "" {
			return nil, f.errorAt(key, hint.Wrap(errors.New("a project cannot name a command to run on the host"), "move it to %s", s.userPath()))
		}
		return f, nil
	}
	return nil, nil
}

// hostCommand returns the key of a command that would run on the host, or "".
func (c *Config) hostCommand() string {
	for name, secret := range c.Secrets {
		if len(secret.Command) > 0 {
			return "secrets." + name + ".command"
		}
	}
	for name, r := range c.Agents {
		if slices.ContainsFunc(r.Keys, func(k recipe.Key) bool { return len(k.Renew.Command) > 0 }) {
			return "agents." + name + ".keys.renew"
		}
	}
	return ""
}

// addRecipes adds those that the user keeps in folders of their own.
func (s Sources) addRecipes(c *Config) error {
	dir := filepath.Join(s.User.ConfigDir(), "recipes")
	paths, _ := fs.Glob(os.DirFS(dir), "*/"+recipe.FileName)
	for _, path := range paths {
		f, err := readRecipe(filepath.Join(dir, path))
		if err != nil {
			return err
		}
		c.merge(f.config)
		c.Files = append(c.Files, f.path)
	}
	return nil
}

// flagFor names the flag of each key that has one. Its variable follows.
var flagFor = map[string]string{
	"agent": "agent", "profile": "profile",
	"sandbox.backend": "backend", "sandbox.workspace": "workspace-mode", "sandbox.hide": "hide",
	"network.allow": "allow",
}

func variableFor(key string) string {
	return "PADDOCK_" + strings.ToUpper(strings.ReplaceAll(flagFor[key], "-", "_"))
}

func fromEnv(u *host.User) Config {
	value := func(key string) string { return strings.TrimSpace(u.Getenv(variableFor(key))) }
	list := func(key string) (items []string) {
		for item := range strings.SplitSeq(value(key), ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
		return items
	}
	return Config{
		Agent: value("agent"), Profile: value("profile"),
		Sandbox: Sandbox{Backend: value("sandbox.backend"), Workspace: value("sandbox.workspace"), Hide: list("sandbox.hide")},
		Network: Network{Allow: list("network.allow")},
	}
}

// merge lays a stronger layer over c.
func (c *Config) merge(over Config) {
	c.Agent = cmp.Or(over.Agent, c.Agent)
	c.Profile = cmp.Or(over.Profile, c.Profile)
	c.ProfileDir = cmp.Or(over.ProfileDir, c.ProfileDir)
	c.ForceWorkspace = c.ForceWorkspace || over.ForceWorkspace
	c.Sandbox.Backend = cmp.Or(over.Sandbox.Backend, c.Sandbox.Backend)
	c.Sandbox.Workspace = cmp.Or(over.Sandbox.Workspace, c.Sandbox.Workspace)
	c.Sandbox.Hide = union(c.Sandbox.Hide, over.Sandbox.Hide)
	c.Network.Allow = union(c.Network.Allow, over.Network.Allow)
	c.Network.Deny = union(c.Network.Deny, over.Network.Deny)
	c.Mounts = union(c.Mounts, over.Mounts)
	for name, r := range over.Agents {
		c.Agents[name] = c.Agents[name].With(r)
	}
	c.Env = overlay(c.Env, over.Env)
	c.Hosts = overlay(c.Hosts, over.Hosts)
	for name, secret := range over.Secrets {
		under := c.Secrets[name]
		secret.Hosts = union(under.Hosts, secret.Hosts)
		if secret.Env == "" && len(secret.Command) == 0 {
			secret.Env, secret.Command = under.Env, under.Command
		}
		c.Secrets = overlay(c.Secrets, map[string]Secret{name: secret})
	}
}

func union[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func overlay[V any](under, over map[string]V) map[string]V {
	if under == nil {
		return maps.Clone(over)
	}
	maps.Copy(under, over)
	return under
}
