package toolbox

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"paddock/internal/hint"
	"paddock/internal/recipe"
)

func TestNewestIsStableAndNoHigherThanTheLatest(t *testing.T) {
	for _, c := range []struct{ versions, latest, want string }{
		{"1.9.0 1.10.0 1.2.0", "", "1.10.0"},
		{"1.0.0 2.0.0-beta.1 1.0.1-linux-x64", "", "1.0.0"},
		{"1.0.0 1.1.0 1.2.0", "1.1.0", "1.1.0"},
		{"1.0.0 1.1.0 2.0.0-rc.1", "2.0.0-rc.1", "1.1.0"},
		{"1.0 1.0.post2 1.0.post1 1.1a1 1.1.dev3 1.0.post3.dev1", "", "1.0.post2"},
		{"1.0.0-0 1.0.0-post", "", ""},
	} {
		if got := newest(strings.Fields(c.versions), c.latest); got != c.want {
			t.Errorf("of %s with %q as the latest: got %q, want %q", c.versions, c.latest, got, c.want)
		}
	}
}

func TestOnlyAHigherVersionIsNewer(t *testing.T) {
	for _, c := range []struct {
		offered, have string
		newer         bool
	}{
		{"1.10.0", "1.9.0", true}, {"1.9.0", "1.10.0", false}, {"1.0.0", "1.0", false}, {"0.0.1", "", true},
		{"2.0.0", "2.0.0-beta.1", true}, {"1.9.0", "2.0.0-beta.1", false}, {"1.0", "1.0.post1", false}, {"1.0", "1.0rc1", true},
	} {
		if got := compare(c.offered, c.have) > 0; got != c.newer {
			t.Errorf("%s over %q: newer is %v", c.offered, c.have, got)
		}
	}
}

func newScope(t *testing.T) Scope {
	return Scope{FromProject, filepath.Join(t.TempDir(), LockName), t.TempDir()}
}

func TestALockHoldsOnlyVersions(t *testing.T) {
	cases := map[string]string{
		"":                                  "not a lock file",
		"version = 2\nfuture = true":        "newer paddock",
		"version = 1\nregistry = 'x'":       "lock",
		"version = 1\n<<<<<<< HEAD":         ":2:",
		"version = 1\nnpm.a.url = 'x'":      "lock",
		"version = 1\nnpm.'../a' = '1.0.0'": "not a package's name",
		"version = 1\npip.-e = '1.0'":       "not a package's name",
		"version = 1\npip.a = '1.*'":        "not an exact version",
		strings.Repeat("#", maxLockSize+1):  "too large",
	}
	for _, version := range []string{"", "latest", "^1.0.0", "1.0", "npm:b@1.0.0", "file:.", "1.0.0/../..", "1.0.0-a.tgz", `1.0.0\n`, "--force"} {
		cases[`version = 1`+"\n"+`npm.a = "`+version+`"`] = "not an exact version"
	}
	s := newScope(t)
	for text, want := range cases {
		if err := os.WriteFile(s.File, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := s.read(); err == nil || !strings.Contains(err.Error(), want) || hint.Of(err) == "" {
			t.Errorf("%.60q: got %v, want %q and a fix", text, err, want)
		}
	}
	linked := newScope(t)
	if err := s.write(pins{{Manager: recipe.NPM, Name: "a"}: "1.0.0"}); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(s.File, linked.File); err != nil {
		t.Fatal(err)
	}
	if _, err := linked.read(); err == nil {
		t.Error("a symlink was followed")
	}
}

func setPins(s Scope, p pins) ([]Change, error) {
	return s.commit(context.Background(), "pin", func(pins) (pins, error) { return p, nil })
}

func TestRollbacksRetraceEveryChange(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		s, states := newScope(t), []pins{{}}
		r.Repeat(map[string]func(*rapid.T){
			"change": func(r *rapid.T) {
				id := recipe.ID{Manager: recipe.NPM, Name: rapid.SampledFrom([]string{"a", "@b/c.d"}).Draw(r, "name")}
				version, next := rapid.SampledFrom([]string{"", "1.0.0", "2.0.0"}).Draw(r, "version"), maps.Clone(states[len(states)-1])
				if _, err := setPins(s, pins{id: version}); err != nil {
					r.Fatal(err)
				}
				if next[id] != version {
					next.set(id, version)
					states = append(states, next)
				}
			},
			"rollback": func(r *rapid.T) {
				if _, err := s.Rollback(t.Context()); (err != nil) != (len(states) == 1) {
					r.Fatalf("with %d changes to undo: %v", len(states)-1, err)
				}
				states = states[:max(1, len(states)-1)]
			},
			"": func(r *rapid.T) {
				if got, err := s.read(); err != nil || !maps.Equal(got, states[len(states)-1]) {
					r.Fatalf("got %v, %v; want %v", got, err, states[len(states)-1])
				}
			},
		})
	})
}

func TestRollbackLeavesAPinThatGitChanged(t *testing.T) {
	s, id := newScope(t), recipe.ID{Manager: recipe.NPM, Name: "a"}
	if _, err := setPins(s, pins{id: "1.0.0"}); err != nil {
		t.Fatal(err)
	}
	if err := s.write(pins{id: "2.0.0"}); err != nil {
		t.Fatal(err)
	}
	if changes, err := s.Rollback(t.Context()); err == nil {
		t.Errorf("it changed %v", changes)
	}
}

func TestChangesAtOnceAreAllKept(t *testing.T) {
	const n = 6
	s := newScope(t)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			if _, err := setPins(s, pins{{Manager: recipe.Pip, Name: fmt.Sprint("p", i)}: "1.0"}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	p, _ := s.read()
	if entries, _ := s.History(); len(p) != n || len(entries) != n {
		t.Errorf("there are %d pins and %d entries, not %d", len(p), len(entries), n)
	}
}
