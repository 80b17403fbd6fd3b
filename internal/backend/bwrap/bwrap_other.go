//go:build !linux

package bwrap

import (
	"context"
	"errors"

	"paddock/internal/backend"
	"paddock/internal/hint"
)

// Start implements backend.Backend.
func (Backend) Start(context.Context, func() (backend.Spec, error)) (backend.Guest, error) {
	return nil, hint.Wrap(errors.New("backend bwrap needs Linux"), "run paddock in a Linux virtual machine")
}
