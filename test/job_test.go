package test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
)

// A job is a script that runs inside while the test acts on the host.
type job struct {
	w      *world
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	lines  *bufio.Reader
	stderr bytes.Buffer
}

// start returns once a shell in a new sandbox waits for commands.
func (w *world) start(flags ...string) *job {
	w.t.Helper()
	j := &job{w: w, cmd: w.command(binary, append(append([]string{"sh"}, flags...), "--", "bash")...)}
	j.cmd.Stderr = &j.stderr
	var err error
	j.stdin, err = j.cmd.StdinPipe()
	w.must(err)
	stdout, err := j.cmd.StdoutPipe()
	w.must(errors.Join(err, j.cmd.Start()))
	j.lines = bufio.NewReader(stdout)
	w.t.Cleanup(func() { _ = j.cmd.Wait() }) // the test's context has ended it
	j.do("true")
	return j
}

// do runs a script in the job's sandbox.
func (j *job) do(script string) result {
	j.w.t.Helper()
	fmt.Fprintf(j.stdin, "(set -e; %s\n) 2>&1 </dev/null; printf '\\0%%d\\n' $?\n", script)
	out, err := j.lines.ReadString(0)
	r := result{t: j.w.t, args: []string{script}, stdout: strings.TrimSuffix(out, "\x00")}
	if _, scanErr := fmt.Fscanln(j.lines, &r.status); err != nil || scanErr != nil {
		j.w.t.Fatalf("%q: the sandbox has ended: %+v", script, j.end())
	}
	return r
}

// end closes the shell's input, and returns how paddock ended.
func (j *job) end() result {
	j.stdin.Close()
	_ = j.cmd.Wait()
	return result{j.w.t, j.cmd.Args, "", j.stderr.String(), j.cmd.ProcessState.ExitCode()}
}

// kill is kill -9 of the owner.
func (j *job) kill() {
	j.w.must(j.cmd.Process.Kill())
	_ = j.cmd.Wait()
}
