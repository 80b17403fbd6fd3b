package test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestItBehavesLikeTheProcessThatItWraps(t *testing.T) {
	for _, backend := range []string{"bwrap", "none"} {
		t.Run(backend, func(t *testing.T) {
			w := newWorld(t)
			w.env["PADDOCK_BACKEND"] = backend
			w.inside("echo out; echo err >&2; exit 7").exits(7).prints("out").says("err")
			w.inside("kill -TERM $$").exits(128 + 15)
			w.paddock("sh", "--", "no-such-program").exits(127).says("not found").prints("")
			w.paddock("sh", "printf", "%s|", "a b", "", "--flag", "\xff").ok().prints("a b||--flag|\xff|")
			w.wantOnHost("paddock sh -- yes | head -1; echo ${PIPESTATUS[0]}", "y\n141")

			data := make([]byte, 8<<20)
			rand.Read(data)
			cmd := w.command(binary, "sh", "--", "sh", "-c", "cat; echo ended")
			cmd.Stdin = bytes.NewReader(data)
			if out := w.run(cmd).stdout; out != string(data)+"ended\n" {
				t.Errorf("%d bytes went in, and %d others came out", len(data), len(out))
			}
		})
	}
}

func TestSignalsReachTheWorkload(t *testing.T) {
	w := newWorld(t)
	cmd := w.command(binary, "sh", "--", "bash", "-c", "trap 'exit 9' TERM; touch ready; while :; do sleep 0.05; done")
	w.must(cmd.Start())
	w.eventually("the workload", func() bool { return w.exists("ready") })
	w.must(cmd.Process.Signal(syscall.SIGTERM))
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 9 {
		t.Errorf("it ended with %v", cmd.ProcessState)
	}
}

// marker returns a command that sleeps, and a count of the processes that run it.
func marker() (command string, running func() int) {
	seconds := fmt.Sprint("600.", time.Now().UnixNano())
	return "sleep " + seconds, func() (n int) {
		files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, file := range files {
			if line, _ := os.ReadFile(file); string(line) == "sleep\x00"+seconds+"\x00" {
				n++
			}
		}
		return n
	}
}

func TestNothingOutlivesIt(t *testing.T) {
	for _, backend := range []string{"bwrap", "none"} {
		for how, end := range map[string]func(*job){"exit": func(j *job) { j.end().ok() }, "kill": (*job).kill} {
			t.Run(backend+"/"+how, func(t *testing.T) {
				w := newWorld(t)
				sleep, running := marker()
				j := w.start("--backend", backend)
				j.do("trap '' HUP TERM; setsid -f " + sleep + " &>/dev/null; (" + sleep + " &>/dev/null &)").ok()
				w.eventually("the daemons", func() bool { return running() == 2 })
				end(j)
				w.eventually("their end", func() bool { return running() == 0 })
			})
		}
	}
}

func TestATerminalIsPrivateAndFollowsTheUsers(t *testing.T) {
	w := newWorld(t)
	w.write("inject.py", "import fcntl, termios\nfcntl.ioctl(0, termios.TIOCSTI, b'x')")
	term := w.terminal()
	term.enter("stty -g > before; paddock sh; stty -g | cmp - before && echo restored-$((6*7))")
	term.await("agent@paddock")
	term.enter("stty size; python3 inject.py")
	term.await("40 120")
	term.await("Operation not permitted")
	term.enter(`bash -c 'trap "stty size; exit" WINCH; echo waiting-$((6*7)); while :; do sleep 0.05; done'`)
	term.await("waiting-42")
	term.tmux("resize-window", "-x", "91", "-y", "31")
	term.await("31 91")
	term.enter("exit")
	term.await("restored-42")
}

func TestTheNetworkOutlastsCtrlC(t *testing.T) {
	w := newWorld(t)
	w.net.add("site.test", text("still served"))
	w.write("agent", "#!/bin/bash\ntrap 'curl -s https://site.test; echo; trap - INT' INT; echo ready-$((6*7)); while :; do sleep 0.05; done")
	term := w.terminal()
	term.enter("paddock sh --allow site.test -- ./agent")
	term.await("ready-42")
	term.press("C-c")
	term.await("still served")
	w.eventually("the second Ctrl-C to end it", func() bool {
		term.press("C-c")
		return strings.Count(term.screen(), "host$") > 1
	})
}

func TestCtrlZSuspendsAndFgResumes(t *testing.T) {
	w := newWorld(t)
	term := w.terminal()
	term.enter(`paddock sh -- bash -c 'echo ready-$((6*7)); read line; echo "got $line"; exit 3'`)
	term.await("ready-42")
	term.press("C-z")
	term.await("Stopped")
	term.enter("echo host-$((6*7)); fg; echo status-$?")
	term.await("host-42")
	term.enter("word")
	term.await("got word")
	term.await("status-3")
}

func TestTheSandboxEndsWithItsTerminal(t *testing.T) {
	w := newWorld(t)
	sleep, running := marker()
	term := w.terminal()
	term.enter(`paddock sh -- bash -c 'trap "" HUP; ` + sleep + `; true'`)
	w.eventually("the workload", func() bool { return running() == 1 })
	term.tmux("kill-server")
	w.eventually("its end", func() bool { return running() == 0 })
	w.eventually("the clean-up", func() bool { return w.onHost("ls ~/.local/state/paddock/projects/*/runs") == "" })
}

func TestAPipeOnATerminalStaysAPipe(t *testing.T) {
	w := newWorld(t)
	term := w.terminal()
	term.enter(`printf 'a\nb\n' | paddock sh -- bash -c 'test -t 1 && wc -l > count'; paddock sh -- printf 'c\n' > out; echo done-$((6*7))`)
	term.await("done-42")
	if got := w.read("count") + w.read("out"); got != "2\nc\n" {
		t.Errorf("got %q", got)
	}
}
