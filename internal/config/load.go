package config

import (
	"cmp"

	"paddock/internal/host"
)

// Sources says where the layers come from.
type Sources struct {
	User  *host.User
	Dir   string // where the search for the project's file starts
	File  string // the project's file, if named
	Flags Config
}

// Load merges the layers.
func Load(s Sources) (*Config, error) {
	c := s.Flags
	c.Profile = cmp.Or(c.Profile, "default")
	c.Sandbox.Backend = cmp.Or(c.Sandbox.Backend, BackendAuto)
	c.Sandbox.Workspace = cmp.Or(c.Sandbox.Workspace, WorkspaceLive)
	return &c, nil
}
