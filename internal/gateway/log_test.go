package gateway

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheLogRotatesAndSurvivesACutLine(t *testing.T) {
	l := &Log{Path: filepath.Join(t.TempDir(), "new", "net.log")}
	grow := func(text string) {
		f, err := os.OpenFile(l.Path, os.O_WRONLY|os.O_APPEND, 0)
		if err == nil {
			_, err = f.WriteString(text)
			f.Close()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	filler := strings.Repeat(strings.Repeat(" ", 50_000)+"\n", maxLogSize/50_000+1) + `{"version":1,"ho`
	for _, round := range "abcde" {
		for i, host := range []string{string(round), string(round) + "2"} {
			if err := l.write(Entry{Host: host}); err != nil {
				t.Fatal(err)
			}
			if i == 0 {
				grow(filler)
			}
		}
	}
	entries, err := l.Read()
	var hosts []string
	for _, e := range entries {
		hosts = append(hosts, e.Host)
	}
	if got := strings.Join(hosts, " "); err != nil || got != "c c2 d d2 e e2" {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestANewerLogIsRefused(t *testing.T) {
	l := &Log{Path: filepath.Join(t.TempDir(), "net.log")}
	if err := os.WriteFile(l.Path, []byte(`{"version":2}`+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := l.Read(); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("got %v", err)
	}
}
