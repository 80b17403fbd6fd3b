package sandbox

import (
	"context"
	"strings"
)

// addToolchains shows the programs on the user's PATH.
func (s *Sandbox) addToolchains(context.Context) error {
	s.env["PATH"] = strings.Join(s.opts.Project.User.Path(), ":")
	return nil
}
