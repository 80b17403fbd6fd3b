package sandbox

import (
	"context"
	"fmt"

	"paddock/internal/backend"
	"paddock/internal/config"
	"paddock/internal/hint"
)

// addWorkspace shows the project at the path that it has on the host.
func (s *Sandbox) addWorkspace(context.Context) error {
	p, cfg := s.opts.Project, s.opts.Config
	if p.coversHome() && !cfg.ForceWorkspace {
		return hint.Wrap(fmt.Errorf("%s is no workspace: the sandbox would have your whole home folder", p.Root),
			"change to a project's folder, or add --force-workspace")
	}
	live := cfg.Sandbox.Workspace == config.WorkspaceLive
	s.spec.Mounts = append(s.spec.Mounts, backend.Mount{Source: p.Root, Target: p.Root, Writable: live})
	return nil
}
