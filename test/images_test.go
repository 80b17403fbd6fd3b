package test

import (
	"bufio"
	"bytes"
	"image"
	"image/png"
	"os"
	"strings"
	"testing"
)

func (w *world) writeImage(name string) {
	var data bytes.Buffer
	w.must(png.Encode(&data, image.NewGray(image.Rect(0, 0, 8, 8))))
	w.write(name, data.String())
}

// paste sends text as a terminal does when a file is dragged onto it.
func (t *terminal) paste(text string) {
	t.tmux("set-buffer", text)
	t.tmux("paste-buffer", "-p")
}

// withDisplay starts an X server, which has a clipboard.
func (w *world) withDisplay() *world {
	r, number, err := os.Pipe()
	w.must(err)
	defer r.Close()
	server := w.command("Xvfb", "-displayfd", "3", "-nolisten", "tcp", "-nolisten", "unix", "-noreset")
	server.ExtraFiles = []*os.File{number}
	w.background(server)
	number.Close()
	line, err := bufio.NewReader(r).ReadString('\n')
	w.must(err)
	w.env["DISPLAY"] = ":" + strings.TrimSpace(line)
	return w
}

func TestAnImageThatIsDraggedOrPastedReachesTheModel(t *testing.T) {
	for name, c := range map[string]struct{ ready, how string }{
		"claude": {"Claude Code v", "drag"}, "codex": {"OpenAI Codex", "paste"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t).withRepo().withDisplay()
			model := w.withModel(name)
			w.writeImage("~/Pictures/a shøt.png")
			w.background(w.command("xclip", "-quiet", "-selection", "clipboard", "-target", "image/png", w.path("~/Pictures/a shøt.png")))
			term := w.terminal()
			term.enter("paddock run " + name)
			term.await(c.ready)
			term.submit("hello")
			if term.await("ECHO hello"); c.how == "drag" {
				term.paste("'" + w.path("~/Pictures/a shøt.png") + "' ")
			} else {
				term.press("C-v")
			}
			term.await("[Image #1]")
			term.submit("marco")
			w.eventually("the image to reach the model", func() bool { return heard(model, "iVBORw0KGgo") })
		})
	}
}

func TestTheSandboxGetsNoClipboardOrFileByItself(t *testing.T) {
	w := newWorld(t).withDisplay()
	w.write("~/secret.png", "PLANTED")
	w.write("ask.sh", `stty raw -echo; printf '\e[?2004h\e]52;c;?\aasked\r\n'; until [[ $all == *$'\r' ]]; do read -rN1 c; all+=${c/$'\n'/$'\r'}; done; printf %s "$all" > $1`)
	term := w.terminal()
	term.tmux("set-option", "-g", "set-clipboard", "on")
	// With no sandbox the terminal must answer, or this would prove nothing.
	for _, c := range []struct {
		prefix, file string
		leaks        bool
	}{{"", "outside", true}, {"paddock sh -- ", "inside", false}} {
		term.tmux("set-buffer", "PLANTED")
		term.enter("clear; " + c.prefix + "bash ask.sh " + c.file + "; stty sane; tmux clear-history; clear")
		term.await("asked")
		term.paste(w.path("~/secret.png"))
		term.press("Enter")
		w.eventually("the answer", func() bool { return w.exists(c.file) && w.read(c.file) != "" })
		if got := w.read(c.file); strings.Contains(got, "UExBTlRFRA") != c.leaks || !strings.Contains(got, "secret.png") {
			t.Errorf("%s it read %q", c.file, got)
		}
		w.eventually("a clear screen", func() bool { return !strings.Contains(term.screen(), "asked") })
	}
	w.inside("xclip -out", "--env", "DISPLAY").fails().says("display")
}
