// Package none runs the guest with no isolation. The workload is still given
// placeholders for keys and pointed at the gateway, but nothing holds it there.
package none

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"paddock/internal/backend"
	"paddock/internal/channel"
	"paddock/internal/guest"
)

// Backend is the backend "none".
type Backend struct{}

// Name implements backend.Backend.
func (Backend) Name() string { return "none" }

// Program implements backend.Backend.
func (Backend) Program() string {
	self, _ := os.Executable() // Start reports a failure
	return self
}

// Isolates implements backend.Backend.
func (Backend) Isolates() bool { return false }

// Start implements backend.Backend.
func (Backend) Start(_ context.Context, describe func() (backend.Spec, error)) (backend.Guest, error) {
	spec, err := describe()
	if err == nil {
		err = check(spec)
	}
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	stream, theirs, err := backend.SocketPair(syscall.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	child, err := backend.StartChild(&exec.Cmd{
		Path: self, Args: []string{"paddock", guest.Role}, Env: []string{}, ExtraFiles: []*os.File{theirs},
	})
	if err != nil {
		stream.Close()
		return nil, fmt.Errorf("starting the guest: %w", err)
	}
	for name, set := range map[string]bool{"memory": spec.Limits.Memory > 0, "cpus": spec.Limits.CPUs > 0, "processes": spec.Limits.Processes > 0} {
		if set {
			spec.Limits.Unenforced(name, unsupported("limit anything"))
		}
	}
	return &process{channel.Link{Stream: stream}, child}, nil
}

func check(spec backend.Spec) error {
	if runtime.GOOS != "linux" {
		return unsupported("run on " + runtime.GOOS)
	}
	for _, m := range spec.Mounts {
		if !m.Writable {
			return unsupported("make " + m.Source + " read-only")
		}
		if m.Source != m.Target {
			return unsupported("show " + m.Source + " at " + m.Target)
		}
	}
	if len(spec.Files) > 0 {
		return unsupported("replace " + spec.Files[0].Path)
	}
	return refuseGuards(spec.Guards)
}

func refuseGuards(guards []backend.Guard) error {
	if len(guards) > 0 {
		return unsupported("hide or protect " + guards[0].Path)
	}
	return nil
}

func unsupported(what string) error { return &backend.UnsupportedError{Backend: "none", What: what} }

type process struct {
	link  channel.Link
	child *backend.Child
}

func (p *process) Link() channel.Link { return p.link }

func (p *process) Guard(_ context.Context, guards []backend.Guard) error { return refuseGuards(guards) }

func (p *process) Close() error {
	p.link.Stream.Close()
	p.child.Wait()
	return nil
}
