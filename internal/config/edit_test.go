package config

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

var allowB = add("network.allow", "b.test")

func (f *fixture) tryEdit(changes ...Change) (Edit, error) {
	return EditProject(f.Sources, f.home+"/project", "", changes...)
}

func (f *fixture) edit(changes ...Change) Edit {
	f.Helper()
	e, err := f.tryEdit(changes...)
	f.must(err)
	return e
}

func (f *fixture) wantText(name, want string) {
	f.Helper()
	if got, err := os.ReadFile(f.home + "/" + name); err != nil || string(got) != want {
		f.Errorf("%s has %q (%v), want %q", name, got, err, want)
	}
}

func TestOwnEditsNeedNoTrust(t *testing.T) {
	f := newFixture(t)
	if e := f.edit(allowB); !e.Created || e.Untrusted != nil {
		t.Errorf("got %+v", e)
	}
	f.load()
	f.write(projectFile, widens+"[hooks]\nsetup_file = 'setup.sh'\n")
	f.write("project/setup.sh", "one")
	f.trust()
	f.Dir += "/sub"
	f.edit(allowB)
	if got := f.load().Network.Allow; !slices.Equal(got, []string{"a.test", "b.test"}) {
		t.Errorf("got %q", got)
	}
}

func TestAnEditVouchesForNothingElse(t *testing.T) {
	trusted := func(f *fixture, text string) {
		f.write(projectFile, text)
		f.write("project/setup.sh", "one")
		f.trust()
	}
	for name, plant := range map[string]func(*fixture){
		"a new file":       func(f *fixture) { f.write(projectFile, widens) },
		"a recipe":         func(f *fixture) { f.write("project/.paddock/recipes/x/recipe.toml", "hosts = ['@all']") },
		"a changed file":   func(f *fixture) { trusted(f, widens); f.write(projectFile, "network.allow = ['@all']") },
		"a changed script": func(f *fixture) { trusted(f, "hooks.setup_file = 'setup.sh'"); f.write("project/setup.sh", "two") },
		"a deleted file":   func(f *fixture) { trusted(f, narrows+widens); f.must(os.Remove(f.home + "/" + projectFile)) },
		"revoked trust":    func(f *fixture) { trusted(f, widens); _, _ = Revoke(f.Sources) },
	} {
		for _, named := range []string{"", FileName} {
			t.Run(name+" "+named, func(t *testing.T) {
				f := newFixture(t)
				plant(f)
				f.File = named
				if e := f.edit(allowB); named == "" && e.Untrusted == nil {
					t.Error("the edit does not report that trust is needed")
				}
				f.File = ""
				_ = f.refuses("paddock trust", "b.test")
			})
		}
	}
}

func TestAnEditFollowsOnlyTheUsersOwnSymlinks(t *testing.T) {
	f := newFixture(t)
	f.User = f.User.Distrusting(f.home + "/project")
	f.write("other/paddock.toml", narrows)
	f.must(os.Symlink("../other", f.home+"/project/linked"))
	f.must(os.Symlink("../other/paddock.toml", f.home+"/"+projectFile))
	f.must(os.Symlink("../other/new.toml", f.home+"/project/dangling.toml"))
	for _, f.File = range []string{"", "linked/paddock.toml", "dangling.toml"} {
		if _, err := f.tryEdit(allowB); err == nil || !strings.Contains(err.Error(), "symlink") {
			t.Errorf("%q: got %v", f.File, err)
		}
	}
	f.write(".config/paddock/keep", "")
	f.must(os.Symlink(f.home+"/"+projectFile, f.userPath()))
	if _, err := EditUser(f.Sources, "", allowB); err == nil {
		t.Error("the user's file was written through the project's symlink")
	}
	f.wantText("other/paddock.toml", narrows)

	f.must(os.Remove(f.userPath()))
	f.must(os.Symlink("../../other/paddock.toml", f.userPath()))
	_, err := EditUser(f.Sources, "", set("sandbox.cpus", 2))
	f.must(err)
	f.wantText("other/paddock.toml", narrows+"cpus = 2\n")
}

func TestAnEditKeepsEncodingAndMode(t *testing.T) {
	for _, enc := range []encoding.Encoding{
		encoding.Nop, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		f := newFixture(t)
		before, _ := enc.NewEncoder().String("# café\r\n[sandbox]\r\n")
		after, _ := enc.NewEncoder().String("# café\r\n[sandbox]\r\nhide = [\"é\"]\r\n")
		f.write(projectFile, before)
		f.must(os.Chmod(f.home+"/"+projectFile, 0o660))
		f.edit(add("sandbox.hide", "é"))
		f.wantText(projectFile, after)
		if info, err := os.Stat(f.home + "/" + projectFile); err != nil || info.Mode() != 0o660 {
			t.Errorf("the mode is %v (%v)", info.Mode(), err)
		}
	}
}

func TestABadEditChangesNothing(t *testing.T) {
	f := newFixture(t)
	f.write(projectFile, narrows)
	for want, c := range map[string]Change{
		"not an amount": set("sandbox.memory", "lots"), "unknown key": set("sandbox.hid", "x"), "not UTF-8": set("env.A", "\xff"),
		"a project cannot": set("secrets.A.command", []any{"x"}), "would grow": set("env.A", strings.Repeat("x", maxFileSize)),
	} {
		if _, err := f.tryEdit(allowB, c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		f.wantText(projectFile, narrows)
	}
	f.Dir += "/sub"
	if _, err := EditProject(f.Sources, f.Dir, "", allowB); err == nil || !strings.Contains(err.Error(), "other projects") {
		t.Errorf("for a file above the project, got %v", err)
	}
}

func TestEditsAtOnceAllLand(t *testing.T) {
	f := newFixture(t)
	var edits sync.WaitGroup
	for i := range 8 {
		edits.Go(func() {
			if _, err := f.tryEdit(add("network.allow", fmt.Sprintf("h%d.test", i))); err != nil {
				t.Error(err)
			}
		})
	}
	edits.Wait()
	if got := f.load().Network.Allow; len(got) != 8 {
		t.Errorf("got %q", got)
	}
}
