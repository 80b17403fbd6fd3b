package test

import (
	"fmt"
	"strings"
	"testing"
)

// A result is a finished command. Its checks end the test when they fail.
type result struct {
	t              *testing.T
	args           []string
	stdout, stderr string
	status         int
}

func (r result) check(ok bool, format string, args ...any) result {
	r.t.Helper()
	if !ok {
		r.t.Fatalf("%q: %s\nstatus %d\nstdout: %s\nstderr: %s", r.args, fmt.Sprintf(format, args...), r.status, r.stdout, r.stderr)
	}
	return r
}

func (r result) ok() result {
	r.t.Helper()
	return r.exits(0)
}

func (r result) exits(status int) result {
	r.t.Helper()
	return r.check(r.status == status, "want status %d", status)
}

// fails wants a failure of the workload: not of paddock, and not a missing program.
func (r result) fails() result {
	r.t.Helper()
	return r.check(r.status > 0 && r.status != 125 && r.status != 127, "want the workload to fail")
}

// prints wants exactly this standard output, white space around it aside.
func (r result) prints(want string) result {
	r.t.Helper()
	return r.check(strings.TrimSpace(r.stdout) == want, "want stdout %q", want)
}

// shows wants each text on standard output.
func (r result) shows(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		r.check(strings.Contains(r.stdout, text), "want %q on stdout", text)
	}
	return r
}

// says wants each text on standard error.
func (r result) says(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		r.check(strings.Contains(r.stderr, text), "want %q on stderr", text)
	}
	return r
}

// omits wants text on neither stream.
func (r result) omits(text string) result {
	r.t.Helper()
	return r.check(!strings.Contains(r.stdout+r.stderr, text), "want no %q", text)
}
