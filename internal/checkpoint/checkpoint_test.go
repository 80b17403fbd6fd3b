package checkpoint

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"paddock/internal/host"
)

func TestDiskUseIsBounded(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	user, err := host.NewUser([]string{"HOME=" + t.TempDir()})
	must(err)
	var said string
	st := Store{User: user, Root: t.TempDir(), State: t.TempDir(), Size: 1000, Notify: func(message string) { said = message }}
	save := func(text string) (checkpoints, files int) {
		must(os.WriteFile(st.Root+"/file", []byte(text), 0o600))
		must(st.Save(t.Context(), Options{Agent: "a", Folders: []string{st.Root}}))
		list, err := st.List()
		must(err)
		entries, err := os.ReadDir(st.path("files"))
		must(err)
		return len(list), len(entries)
	}
	must(os.WriteFile(st.Root+"/huge", make([]byte, 1001), 0o600))
	save("same")
	if n, _ := save("same"); n != 1 || !strings.HasSuffix(said, "huge") {
		t.Errorf("two idle runs left %d checkpoints, and said %q", n, said)
	}
	for i := range 2 * maxKept {
		save(fmt.Sprint(i))
	}
	if n, files := save("last"); n != maxKept || files != maxKept {
		t.Errorf("many runs left %d checkpoints and %d files", n, files)
	}
	save(strings.Repeat("a", 900))
	save(strings.Repeat("b", 900))
	if n, files := save(strings.Repeat("c", 900)); n != 2 || files != 2 {
		t.Errorf("large runs left %d checkpoints and %d files", n, files)
	}
}

func TestUnpushedWorkOutlivesAHistoryThatIsTooLarge(t *testing.T) {
	env := []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}
	user, err := host.NewUser(env)
	if err != nil {
		t.Fatal(err)
	}
	st := Store{User: user, Root: host.Resolve(t.TempDir()), State: t.TempDir(), Size: 100_000, Notify: func(message string) { t.Log(message) }}
	sh := func(script string) string {
		t.Helper()
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = st.Root, env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return string(out)
	}
	sh(`git init -q -b main; git config user.name A; git config user.email a@example.com
		head -c 300000 /dev/urandom > large; git add .; git commit -qm pushed; git update-ref refs/remotes/origin/main HEAD
		echo 1 > f; git add .; git commit -qm unpushed; echo 2 > f; git stash -q; echo 3 > f; git stash -q; git gc -q`)
	const state = "git fsck --no-dangling 2>/dev/null; git log --format=%s; git show stash@{1}:f; cat f"
	before := sh(state)
	if err := st.Save(t.Context(), Options{Agent: "a", Folders: []string{st.Root}}); err != nil {
		t.Fatal(err)
	}
	sh("git reset -q --hard origin/main; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now")
	c, err := st.Find("")
	if err != nil {
		t.Fatal(err)
	}
	u, err := st.Plan(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	defer u.Close()
	if _, err := u.Restore(t.Context()); err != nil {
		t.Fatal(err)
	}
	if after := sh(state); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}
