package test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"paddock/internal/printable"
)

// edits draws a script. Few names and many kinds make one thing replace another.
func edits(t *rapid.T, label string) string {
	name := rapid.SampledFrom([]string{"a", "a.b", "B c", "é\"", "-x"})
	path := rapid.Custom(func(t *rapid.T) string {
		return printable.Command("./" + strings.Join(rapid.SliceOfN(name, 1, 3).Draw(t, "names"), "/"))
	})
	edit := rapid.Custom(func(t *rapid.T) string {
		return strings.NewReplacer("$1", path.Draw(t, "path"), "$2", path.Draw(t, "other"), "$N", fmt.Sprint(rapid.IntRange(0, 3).Draw(t, "n"))).Replace(
			rapid.SampledFrom([]string{
				`clear $1; echo $N > $1`, `clear $1; printf '\0$N' > $1`, `clear $1; mkdir $1`, `clear $1; ln -s $2 $1`, `clear $1; seq 20000$N > $1`,
				`echo $N >> $1`, `rm -rf $1`, `mv -T $1 $2`, `test -f $1 && chmod +x $1`, `test -f $1 && chmod 600 $1`, `touch -c $1`, `ln $1 $2`,
				`git add -A && git commit -qm $N`,
			}).Draw(t, "edit"))
	})
	return `set +e; exec 2>/dev/null; clear() { mkdir -p "$(dirname "$1")"; rm -rf "$1"; }; { ` +
		strings.Join(rapid.SliceOfN(edit, 4, 16).Draw(t, label), "\n") + "\n} >/dev/null; "
}

func TestApplyLeavesTheProjectEqualToTheCopy(t *testing.T) {
	checks := flag.Lookup("rapid.checks")
	if checks.Value.String() == checks.DefValue && os.Getenv("RAPID_CHECKS") == "" {
		_ = checks.Value.Set("20") // each takes a few sandboxes
		defer func() { _ = checks.Value.Set(checks.DefValue) }()
	}
	rapid.Check(t, func(rt *rapid.T) {
		w := newWorld(t)
		state := listTree
		if rapid.Bool().Draw(rt, "repository") {
			w.withRepo()
			state += "; git rev-parse HEAD; git status --short"
		}
		w.onHost(edits(rt, "before") + "true")
		run := w.inside(edits(rt, "inside")+state, isolated)
		if strings.Contains(run.stderr, "pending") {
			if applied := w.paddock("apply"); applied.status != 0 {
				rt.Fatal(applied.stderr)
			}
		}
		if got := w.onHost(state); got != strings.TrimSpace(run.stdout) {
			rt.Fatalf("the project:\n%s\nthe copy:\n%s%s", got, run.stdout, run.stderr)
		}
	})
}

// PADDOCK_KILL_SEEDS asks for more than ten.
func TestKillingApplyLosesNothing(t *testing.T) {
	t.Parallel()
	seeds, err := strconv.Atoi(cmp.Or(os.Getenv("PADDOCK_KILL_SEEDS"), "10"))
	if err != nil {
		t.Fatal(err)
	}
	const state = listTree + "; git rev-parse HEAD; git status --short"
	found := map[string]int{}
	for seed := range seeds {
		w := newWorld(t).withRepo()
		w.onHost("mkdir kept gone; for i in {1..60}; do echo old > kept/$i; echo old > gone/$i; done; git add gone; git commit -qm old")
		want := w.inside(`rm -r gone; echo file > gone; mkdir new; for i in {1..60}; do echo new > kept/$i; echo new > new/$i; done
			git switch -qc work; git add gone new; git commit -qm new; `+state, isolated).ok().stdout

		// The moments that matter are short, so each kill is timed from one of them.
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		sign := []string{".paddock-swap", ".paddock-swap/old-60", "new", "new/9"}[seed%4]
		apply := w.command(binary, "apply")
		w.must(apply.Start())
		for deadline := time.Now().Add(5 * time.Second); !w.exists(sign) && !w.exists("new/9") && time.Now().Before(deadline); {
			time.Sleep(50 * time.Microsecond)
		}
		time.Sleep(time.Duration(random.Int64N(int64([]time.Duration{20, 1, 1, 60}[seed%4] * time.Millisecond))))
		w.must(apply.Process.Kill())
		_ = apply.Wait()
		w.eventually("git to end", func() bool { return w.onHost("find .git -name '*.lock'") == "" })

		// No file is torn or missing, and an edit that the user makes now is kept.
		w.wantOnHost("cat kept/* | grep -cxE 'old|new'", "60")
		sets := w.changeSets()
		if len(sets) == 0 {
			found["done"]++
		} else if w.onHost("test -d gone && ls gone | wc -l || true") == "60" {
			found["project untouched"]++
		} else {
			found["part applied"]++
			w.paddock("discard").exits(1).says("cut off")
		}
		if len(sets) > 0 {
			held := w.read("kept/7")
			w.write("kept/7", "mine\n")
			w.paddock("apply").exits(1).says("kept/7")
			w.wantOnHost("cat kept/7", "mine")
			w.write("kept/7", held)
			w.paddock("apply").ok()
		}
		w.wantOnHost("git fsck --no-dangling; "+state, strings.TrimSpace(want))
	}
	if t.Log(found); found["part applied"] == 0 {
		t.Error("no kill fell within an apply")
	}
}
