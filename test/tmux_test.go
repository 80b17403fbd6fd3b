package test

import (
	"os/exec"
	"strings"
	"time"
)

// A terminal is bash in a private tmux server.
type terminal struct {
	w      *world
	socket string
}

func (w *world) terminal() *terminal {
	w.t.Helper()
	t := &terminal{w, w.root + "/tmux"}
	t.tmux("-u", "-f", "/dev/null", "new-session", "-d", "-x", "120", "-y", "40",
		"env", "PS1=host$ ", "PATH="+w.env["PATH"], "bash", "--norc")
	w.t.Cleanup(func() { _ = exec.Command("tmux", "-S", t.socket, "kill-server").Run() })
	t.await("host$")
	return t
}

func (t *terminal) tmux(args ...string) string {
	t.w.t.Helper()
	return t.w.run(t.w.command("tmux", append([]string{"-S", t.socket}, args...)...)).ok().stdout
}

// enter types a line and Enter.
func (t *terminal) enter(line string) {
	t.w.t.Helper()
	t.tmux("send-keys", "-l", line)
	t.press("Enter")
}

// submit is enter for a full-screen program, which takes an Enter that closely
// follows text as part of a paste.
func (t *terminal) submit(line string) {
	t.w.t.Helper()
	t.tmux("send-keys", "-l", line)
	t.await(line)
	time.Sleep(time.Second)
	t.press("Enter")
}

// press sends keys by their tmux names, such as C-c.
func (t *terminal) press(keys ...string) {
	t.w.t.Helper()
	t.tmux(append([]string{"send-keys"}, keys...)...)
}

func (t *terminal) screen() string {
	t.w.t.Helper()
	return t.tmux("capture-pane", "-p", "-J", "-S", "-200")
}

// await returns the screen once it shows text.
func (t *terminal) await(text string) string {
	t.w.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		screen := t.screen()
		if strings.Contains(screen, text) {
			return screen
		}
		if time.Now().After(deadline) {
			t.w.t.Fatalf("the screen never showed %q:\n%s", text, screen)
		}
	}
}
