// Package config reads paddock.toml and its layers, and decides whether a
// project's file may apply.
//
// From weakest to strongest the layers are: defaults, the user's file, the
// project's file, PADDOCK_* variables, flags. Lists add up, and a single value
// or a named table replaces.
package config

import (
	"net/netip"

	"paddock/internal/recipe"
)

// FileName is the name of the user's and a project's file.
const FileName = "paddock.toml"

// The values of Sandbox.Backend.
const (
	BackendAuto  = "auto"
	BackendBwrap = "bwrap"
	BackendNone  = "none"
)

// The values of Sandbox.Workspace.
const (
	WorkspaceLive     = "live"
	WorkspaceReadOnly = "read-only"
)

// Config is one layer, or all of them merged.
type Config struct {
	Version int                      `toml:"version"`
	Agent   string                   `toml:"agent"`
	Profile string                   `toml:"profile"`
	Sandbox Sandbox                  `toml:"sandbox"`
	Network Network                  `toml:"network"`
	Secrets map[string]Secret        `toml:"secrets"`
	Agents  map[string]recipe.Recipe `toml:"agents"`

	// These have flags, but no keys.
	ProfileDir     string                `toml:"-"`
	Mounts         []Mount               `toml:"-"`
	Env            map[string]string     `toml:"-"`
	Hosts          map[string]netip.Addr `toml:"-"`
	ForceWorkspace bool                  `toml:"-"` // accept / or the home folder

	Files       []string `toml:"-"` // all that are in force
	ProjectFile string   `toml:"-"` // one of them, if the project has one
}

// Sandbox is the table [sandbox].
type Sandbox struct {
	Backend   string   `toml:"backend"`
	Workspace string   `toml:"workspace"`
	Hide      []string `toml:"hide"`
}

// Network is the table [network].
type Network struct {
	Allow []string `toml:"allow"`
	Deny  []string `toml:"deny"`
}

// A Secret is a table [secrets.NAME]. Inside, $NAME holds a placeholder, which
// the gateway swaps for the value in requests to Hosts.
type Secret struct {
	Hosts   []string `toml:"hosts"`
	Env     string   `toml:"env"`     // the host's variable; NAME by default
	Command []string `toml:"command"` // prints the value; in the user's file only
}

// A Mount shows a file or folder of the host at the same path inside.
type Mount struct {
	Path     string // absolute
	Writable bool
}
