//go:build !linux

package sandbox

// PlayRole does nothing: a guest is always a Linux program.
func PlayRole() {}
