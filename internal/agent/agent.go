// Package agent applies a recipe to a user and a profile. It finds the agent's
// keys and keeps its logins fresh, on the host, and gathers what the agent
// needs inside.
package agent

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/hint"
	"paddock/internal/host"
	"paddock/internal/recipe"
)

// An Agent is a recipe in one user's hands.
type Agent struct {
	recipe.Recipe
	Name    string
	User    *host.User
	Profile Profile
}

// All returns the agents of recipes, by name.
func All(u *host.User, p Profile, recipes map[string]recipe.Recipe) (agents []*Agent) {
	for _, name := range slices.Sorted(maps.Keys(recipes)) {
		agents = append(agents, &Agent{recipes[name], name, u, p})
	}
	return agents
}

// Choose returns the agent with a name. With none, it is the only one that is
// installed.
func Choose(agents []*Agent, name string) (*Agent, error) {
	var names, installed []string
	for _, a := range agents {
		if strings.EqualFold(a.Name, name) {
			return a, nil
		}
		if names = append(names, a.Name); name == "" && a.Program() != "" {
			installed = append(installed, a.Name)
		}
	}
	switch {
	case name != "":
		return nil, hint.Wrap(fmt.Errorf("there is no agent %q", name),
			"choose one of %s; or run any program with: paddock sh -- PROGRAM", strings.Join(names, ", "))
	case len(installed) == 1:
		return Choose(agents, installed[0])
	case len(installed) == 0:
		return nil, hint.Wrap(errors.New("no agent is installed"), "paddock agents shows how to install one")
	}
	return nil, hint.Wrap(fmt.Errorf("which agent? You have %s", strings.Join(installed, ", ")),
		`run: paddock run %s (or set agent = "%[1]s" in paddock.toml)`, installed[0])
}

// Program returns where the agent is installed, or "". It is run only inside,
// so it may lie in the project.
func (a *Agent) Program() string {
	if len(a.Command) == 0 {
		return ""
	}
	name := a.User.Expand(a.Command[0])
	if strings.Contains(name, "/") && !filepath.IsAbs(name) {
		return name // in the project, where the guest looks
	}
	dirs := a.User.Path()
	if filepath.IsAbs(name) {
		dirs = []string{"/"}
	}
	for _, dir := range dirs {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

// CheckInstalled says how to install an agent that is missing.
func (a *Agent) CheckInstalled() error {
	switch {
	case len(a.Command) == 0:
		return hint.Wrap(fmt.Errorf("agent %s has no command", a.Name), `add command = ["my-agent"] under [agents.%s]`, a.Name)
	case a.Program() != "":
		return nil
	case a.Install != "":
		return hint.Wrap(fmt.Errorf("%s is not installed", a.Command[0]), "install it with: %s", a.Install)
	}
	return hint.Wrap(fmt.Errorf("%s is not installed", a.Command[0]), "put it on PATH, or correct command under [agents.%s]", a.Name)
}

// Args returns the command line that runs the agent with the user's arguments.
func (a *Agent) Args(yolo bool, args []string) ([]string, error) {
	if err := a.CheckInstalled(); err != nil {
		return nil, err
	}
	line := slices.Concat([]string{a.Program()}, a.Command[1:])
	if yolo && a.Yolo == nil {
		return nil, hint.Wrap(fmt.Errorf("agent %s has no arguments for --yolo", a.Name), `add yolo = ["…"] under [agents.%s]`, a.Name)
	}
	if !yolo {
		return append(line, args...), nil
	}
	at := 0
	if a.YoloLast {
		at = slices.Index(append(slices.Clone(args), "--"), "--")
	}
	return slices.Concat(line, args[:at], a.Yolo, args[at:]), nil
}

// hostPath returns where the user's own agent keeps a recipe's path.
func (a *Agent) hostPath(name string) string {
	for from, to := range a.Relocate {
		variable, below, _ := strings.Cut(strings.TrimPrefix(to, "$"), "/")
		if base := a.User.Getenv(variable); filepath.IsAbs(base) && host.Within(from, name) {
			return filepath.Join(base, below, name[len(from):])
		}
	}
	return a.User.Expand(name)
}

// setupPath returns where a setting comes from: the profile, or for the default
// one, the user's own set-up if the profile lacks it.
func (a *Agent) setupPath(name string) string {
	if _, err := os.Lstat(a.Profile.Path(name)); err != nil && a.Profile.Name == DefaultProfile {
		return a.hostPath(name)
	}
	return a.Profile.Path(name)
}

// Sensitive lists an agent's files on the host that concern its keys.
type Sensitive struct {
	Secret   []string // they hold one
	Renewed  []string // they hold one, and are replaced now and then
	Deciding []string // they say which is sent where
}

// Sensitive returns the files of the user's own agent.
func (a *Agent) Sensitive() (s Sensitive) {
	for _, name := range a.Credentials {
		s.Secret = append(s.Secret, a.hostPath(name))
	}
	for _, key := range a.Keys {
		if file := recipe.ParseSource(key.Expires).File; file != "" {
			s.Renewed = append(s.Renewed, a.hostPath(file))
		}
		for _, text := range slices.Concat(key.From, key.Upstream) {
			if file := recipe.ParseSource(text).File; file != "" && !slices.Contains(a.Credentials, file) && !slices.Contains(s.Deciding, a.hostPath(file)) {
				s.Deciding = append(s.Deciding, a.hostPath(file))
			}
		}
	}
	return s
}
