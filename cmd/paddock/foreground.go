package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"paddock/internal/channel"
	"paddock/internal/sandbox"
)

// hangUpGrace is how long a workload has to save its state once its terminal
// has closed.
const hangUpGrace = 2 * time.Second

// runForeground starts a sandbox, runs a command in it as though that were this
// process, and ends the sandbox. With no args it runs a shell. If the command
// succeeds and then is not nil, then has the sandbox before it ends.
func runForeground(ctx context.Context, opts sandbox.Options, args []string, then func(*sandbox.Sandbox) error) error {
	// Caught from the start, so that an early Ctrl-C still cleans up.
	signals := make(chan os.Signal, 16)
	for _, sig := range []os.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGWINCH,
	} {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(signals, sig)
		}
	}
	// A closed output is the workload's to meet, and must not kill paddock.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	starting, started := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	box, err := sandbox.Start(starting, opts)
	started()
	if err != nil {
		return err
	}
	if len(args) == 0 {
		args = box.Shell()
	}
	status, err := attach(box, args, signals)
	if then != nil && status == 0 && err == nil {
		err = then(box)
	}
	closeErr := box.Close()
	summarise(box.Refusals(), opts.Project)
	if failed, ok := errors.AsType[*channel.StartError](err); ok {
		say(failed.Error())
		err = nil
	}
	if closeErr != nil {
		return closeErr
	}
	if err != nil || status == 0 {
		return err
	}
	return exitStatus(status)
}

// attach runs args with this process's streams and signals.
func attach(box *sandbox.Sandbox, args []string, signals <-chan os.Signal) (int, error) {
	stopped := make(chan struct{}, 1)
	exec := channel.Exec{Args: args, OnStop: func() {
		select {
		case stopped <- struct{}{}:
		default:
		}
	}}
	term := connectStdio(&exec)
	if term.hasScreen() {
		defer holdMessages()()
	}
	term.enterRaw()
	defer term.leaveRaw()
	process, err := box.Exec(exec)
	if err != nil {
		return 0, err
	}
	type result struct {
		status int
		err    error
	}
	done := make(chan result, 1)
	go func() {
		status, err := process.Wait()
		done <- result{status, err}
	}()

	var giveUp <-chan time.Time
	for {
		select {
		case r := <-done:
			return r.status, r.err
		case <-giveUp:
			return 128 + int(syscall.SIGHUP), nil
		case <-stopped:
			term.leaveRaw()
			suspend()
		case sig := <-signals:
			if sig == syscall.SIGCONT {
				term.enterRaw()
			}
			if (sig == syscall.SIGCONT || sig == syscall.SIGWINCH) && term.hasScreen() {
				_ = process.Resize(term.size())
			}
			if sig != syscall.SIGWINCH {
				_ = process.Signal(sig.(syscall.Signal)) // Wait reports a lost channel
			}
			if sig == syscall.SIGHUP && giveUp == nil {
				giveUp = time.After(hangUpGrace)
			}
		}
	}
}
