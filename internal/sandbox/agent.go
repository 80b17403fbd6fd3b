package sandbox

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"paddock/internal/agent"
	"paddock/internal/backend"
	"paddock/internal/hint"
	"paddock/internal/host"
	"paddock/internal/settings"
	"paddock/internal/statefile"
)

// linkSetup lets the paths in the user's settings lead to their copies.
func (s *Sandbox) linkSetup(context.Context) error {
	if s.opts.Agent == nil || !s.backend.Isolates() {
		return nil
	}
	for from, to := range s.opts.Agent.Links(s.home) {
		clashes := func(other string) bool { return host.Within(other, from) || host.Within(from, other) }
		if !s.visible(from) &&
			!slices.ContainsFunc(s.spec.Mounts, func(m backend.Mount) bool { return clashes(m.Target) }) &&
			!slices.ContainsFunc(s.spec.Files, func(f backend.File) bool { return clashes(f.Path) }) {
			s.spec.Files = append(s.spec.Files, backend.File{Path: from, Link: to})
		}
	}
	return nil
}

// prepareAgent gives the agent its variables, and its set-up in the home.
func (s *Sandbox) prepareAgent(context.Context) error {
	a := s.opts.Agent
	if a == nil {
		return nil
	}
	at := agent.Place{Home: s.home, Root: s.opts.Project.Root, Dir: s.dir}
	for name, value := range a.User.Env() {
		passed := slices.ContainsFunc(a.PassEnv, func(pattern string) bool {
			ok, _ := path.Match(pattern, name)
			return ok
		})
		if passed && !slices.Contains(s.keys.values, value) {
			s.env[name] = value
		}
	}
	for name, value := range a.Env {
		s.env[name] = at.Expand(value)
	}
	if s.opts.Project.Root == "" {
		return nil
	}
	set := settings.Tree{}
	for key, stand := range s.keys.agent {
		expand := func(text string) string { return at.Expand(text, "{key}", stand, "{url}", s.gatewayURL+"/"+key.Name) }
		for name, value := range key.Env {
			s.env[name] = expand(value)
		}
		settings.Overlay(set, settings.Rewrite(key.Set, expand).(settings.Tree))
	}
	delivery, err := a.Gather(at, set, s.keys.values, s.opts.Notify)
	if err != nil {
		return err
	}
	if err := delivery.Send(s.session); err != nil {
		return hint.Wrap(fmt.Errorf("setting up %s in the project's home: %w", a.Name, err), "look at that home with: paddock sh")
	}
	return s.runFirst(a)
}

// runFirst runs the recipe's first command, while other sandboxes wait.
func (s *Sandbox) runFirst(a *agent.Agent) error {
	if len(a.First) == 0 {
		return nil
	}
	marker := filepath.Join(s.opts.Project.State, "first", s.opts.Profile().Name, a.Name)
	unlock, err := statefile.Lock(marker + ".lock")
	if err != nil {
		return err
	}
	defer unlock()
	version := statefile.Stamp(host.Resolve(a.Program()))
	if done, _ := os.ReadFile(marker); string(done) == version {
		return nil
	}
	timer := time.AfterFunc(2*time.Minute, func() { s.abort(fmt.Errorf("%s did not end in two minutes", a.First[0])) })
	defer timer.Stop()
	if s.Run(io.Discard, a.First...) != nil {
		return nil // the agent will say what is wrong
	}
	return statefile.Write(marker, []byte(version))
}
