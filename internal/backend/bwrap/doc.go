// Package bwrap isolates a guest with bubblewrap, in Linux namespaces.
//
// A sandbox is built in two steps. Bubblewrap makes the namespaces and binds
// the host's files on an empty root. Then, before any workload exists, the
// guest does what bubblewrap cannot do safely: it works on paths that an earlier
// workload could write, by descriptor, following no symlink and creating no
// mount point. It then gives up every capability, and loads a seccomp filter.
//
// Guards that are needed later are applied by a short-lived helper, which the
// host starts in the sandbox's namespaces.
package bwrap

import "paddock/internal/host"

// The hidden first arguments under which the paddock binary plays a part.
const (
	GuestRole = "__bwrap-guest"
	GuardRole = "__bwrap-guard"
)

// Backend is the backend "bwrap".
type Backend struct {
	User *host.User // on whose PATH bubblewrap is found
}

// Isolates implements backend.Backend.
func (Backend) Isolates() bool { return true }
