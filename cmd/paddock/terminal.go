package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"paddock/internal/channel"
	"paddock/internal/keyboard"
)

// A terminal is the user's. The workload gets a private one, and only bytes
// pass between the two.
type terminal struct {
	screen *os.File // nil if standard output is not a terminal
	keys   bool     // whether standard input is that terminal too
	saved  *term.State
}

// connectStdio gives e this process's streams, each as the kind that it is.
// With the output piped there is no PTY, as the terminal's modes then belong to
// whatever reads the pipe.
func connectStdio(e *channel.Exec, noTerminal bool, images keyboard.Images) *terminal {
	t, keys := &terminal{}, &keyboard.Filter{}
	e.Stdin, e.Stdout = os.Stdin, os.Stdout
	if !sameFile(os.Stdout, os.Stderr) {
		e.Stderr = os.Stderr
	}
	if isTerminal(os.Stdin) {
		keys.From, e.Stdin = patientStdin{}, keys
		// In the background, a read then fails instead of stopping paddock.
		signal.Ignore(syscall.SIGTTIN)
	}
	if isTerminal(os.Stdout) && !noTerminal {
		t.screen, t.keys = os.Stdout, isTerminal(os.Stdin)
		e.Terminal, e.Stdout = &channel.Terminal{Screen: os.Stdout, Size: t.size()}, nil
		if t.keys {
			e.Terminal.Keys, e.Stdin = e.Stdin, nil
			keys.Pasted, keys.Clipboard = images.Pasted, images.Clipboard
		}
	}
	return t
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func sameFile(a, b *os.File) bool {
	ai, errA := a.Stat()
	bi, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(ai, bi)
}

func (t *terminal) hasScreen() bool { return t.screen != nil }

func (t *terminal) size() channel.Size {
	cols, rows, _ := term.GetSize(int(t.screen.Fd()))
	return channel.Size{Rows: uint16(rows), Cols: uint16(cols)}
}

// enterRaw leaves keys such as Ctrl-C to the private terminal. A background
// job must not touch the modes; it gets SIGCONT when it comes forward.
func (t *terminal) enterRaw() {
	if !t.keys || inBackground() {
		return
	}
	if state, err := term.MakeRaw(syscall.Stdin); err == nil && t.saved == nil {
		t.saved = state
	}
}

func (t *terminal) leaveRaw() {
	if t.saved != nil && !inBackground() {
		_ = term.Restore(syscall.Stdin, t.saved) // it may have hung up
	}
	t.saved = nil
}

func inBackground() bool {
	foreground, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	return err == nil && foreground != syscall.Getpgrp()
}

// patientStdin reads standard input, and waits while paddock is a background job.
type patientStdin struct{}

func (patientStdin) Read(p []byte) (int, error) {
	for {
		n, err := os.Stdin.Read(p)
		if !errors.Is(err, syscall.EIO) || !inBackground() {
			return n, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// suspend stops paddock as its workload has stopped, until SIGCONT. Go keeps
// catching SIGTSTP once asked to, so this takes SIGSTOP.
func suspend() { _ = syscall.Kill(syscall.Getpid(), syscall.SIGSTOP) }
