package printable

import (
	"os/exec"
	"strings"
	"testing"
)

func TestLineEscapesWhatATerminalActsOn(t *testing.T) {
	for text, want := range map[string]string{
		"é 日本 \\": "é 日本 \\", "a\x1b[2J\r\n": `a\x1b[2J\r\n`, "\u202e\u009b": `\u202e\u009b`, "\xff": `\xff`,
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %q", text, got)
		}
	}
}

func TestCommandSurvivesAShell(t *testing.T) {
	words := []string{"plain", "", "a b", "it's", "$(false)", "*", "~", "a;b", "é"}
	out, err := exec.Command("sh", "-c", "printf '%s|' "+Command(words...)).Output()
	if want := strings.Join(words, "|") + "|"; err != nil || string(out) != want {
		t.Errorf("got %q, %v", out, err)
	}
}
