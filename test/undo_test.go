package test

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
)

// allWork prints the tree, and all that git knows.
const allWork = listTree + "; git fsck --no-dangling; git status --short; git log --all --format='%H%d'; git stash list; git diff --cached"

// withShellAgent adds the agent "shell", which has no key and runs its argument.
func (w *world) withShellAgent() *world {
	w.write("~/.config/paddock/paddock.toml", "[agents.shell]\ncommand = ['bash', '-c']\n")
	return w
}

func (w *world) withUnsavedWork() *world {
	w.withRepo().onHost(`git switch -qc side; echo side > side; git add .; git commit -qm side; git switch -q main
		echo stashed >> README; git stash -q; echo staged > staged; echo deps > .gitignore; git add .; echo dirty >> README
		mkdir -p sub/empty deps; echo new > sub/untracked; chmod +x sub/untracked; ln -s README link; echo lib > deps/lib`)
	return w
}

func TestUndoBringsBackWhatAnAgentWrecked(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withUnsavedWork()
	w.withModel("claude")
	before := w.onHost(allWork)
	w.paddock("undo").exits(1).says("no checkpoint")
	w.prompt("claude", "RUN git clean -fdq; git reset -q --hard; git branch -D side; git stash clear; "+
		"git reflog expire --expire=now --all; git gc -q --prune=now; echo junk > junk; mkdir link").ok().shows("DONE")
	wrecked := w.onHost(allWork)
	w.paddock("undo").exits(1).shows("sub/untracked", "junk", "bring back side", "stash").says("--yes").omits("deps")
	w.wantOnHost(allWork, wrecked)

	term := w.terminal()
	term.enter("paddock undo")
	term.await("Restore it?")
	term.enter("y")
	back := regexp.MustCompile(`back: paddock undo (\w+)`).FindStringSubmatch(term.await("take that back"))[1]
	w.wantOnHost(allWork, before)
	w.paddock("undo", "--yes", back).ok()
	w.wantOnHost(allWork, wrecked)
}

func TestUndoNeedsNoRepository(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withUnsavedWork().withShellAgent()
	w.write(".env", "SECRET")
	w.asOrdinaryUser()
	before := w.onHost(allWork)
	w.paddock("run", "shell", "--hide", ".env", "--", "rm -rf .git README staged sub/* .gitignore; mkfifo README; true").ok()
	w.onHost("rm -rf .git; ! grep -r SECRET ~/.local/state")
	w.paddock("undo", "--yes", "-C", "sub").ok()
	w.wantOnHost(allWork, before)

	running := w.start()
	w.paddock("undo", "--yes").exits(1).says("can still write")
	running.end().ok()
}

func TestUndoLeavesOtherWorktreesAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withRepo().withShellAgent()
	w.onHost("git worktree add -q ~/linked; cd ~/linked; echo mine > f; git add .; git commit -qm mine")
	w.paddock("run", "shell", "-C", w.path("~/linked"), "--", "git reset -q --hard HEAD~").ok()
	w.onHost("echo later > g; git add .; git commit -qm later")
	w.paddock("undo", "--yes", "-C", w.path("~/linked")).ok().shows("move linked").omits("move main")
	w.wantOnHost("git status --short; git log -1 --format=%s; cd ~/linked; git status --short; git log -1 --format=%s", "later\nmine")
}

func TestUndoBringsBackNothingThatASandboxPlanted(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withRepo().withShellAgent()
	other := w.start()
	other.do("git init -q nested; git -C nested config core.fsmonitor 'touch " + w.root + "/ran'").ok()
	w.paddock("run", "shell", "--", "rm README").ok()
	other.end().ok()
	w.paddock("undo", "--yes").ok()
	w.wantOnHost("git -C nested status --short; cat README", "hello")
	if w.exists(w.root + "/ran") {
		t.Error("git on the host ran what a sandbox wrote")
	}
}

func TestNoModelIsAskedBeforeTheCheckpointIsSaved(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.onHost("head -c 100000000 /dev/zero > slow-to-save")
	var saved atomic.Int32
	w.env["MODEL_KEY"], w.env["MODEL_URL"] = realKey, "http://"+w.serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		records, _ := filepath.Glob(w.home + "/.local/state/paddock/projects/*/checkpoints/*.json")
		saved.Store(int32(len(records)))
	}))
	w.write("~/.config/paddock/paddock.toml", strings.Join([]string{
		"[agents.quick]", `command = ['bash', '-c', 'curl -fsS -H "X-Api-Key: $KEY" $URL/ask']`, "[[agents.quick.keys]]", "name = 'model'",
		"from = ['$MODEL_KEY']", "upstream = ['$MODEL_URL']", "requests = ['GET /ask']", "env = { URL = '{url}', KEY = '{key}' }",
	}, "\n"))
	w.paddock("run", "quick").ok()
	if saved.Load() != 1 {
		t.Errorf("the model was asked with %d checkpoints saved", saved.Load())
	}
}

func TestUndoCoversASandboxInTheBackground(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withUnsavedWork()
	w.withModel("claude")
	t.Cleanup(func() { _ = exec.Command("env", "HOME="+w.home, binary, "down", "-C", w.project).Run() })
	before := w.onHost(allWork)
	w.paddock("exec", "claude", "--", "sh", "-c", "git stash clear; rm -r sub README").ok()
	w.paddock("undo", "--yes").exits(1).says("paddock down")
	w.paddock("down").ok()
	w.paddock("undo", "--yes").ok()
	w.wantOnHost(allWork, before)

	w.paddock("up", "claude", isolated).ok()
	w.paddock("exec", "claude", "--", "rm", "README").ok()
	w.paddock("diff").ok().shows("deleted file")
	w.paddock("apply").exits(1).says("paddock down")
	w.paddock("down").ok().says("paddock apply")
	w.wantOnHost(allWork, before)
}

func TestUndoLeavesOtherWorktreesAndInnerProjectsAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withRepo().withShellAgent()
	w.paddock("run", "shell", "--", "rm README").ok()
	w.onHost("git worktree add -q ../other -b feature; git -C ../other commit -q --allow-empty -m later; git gc -q; git init -q inner")
	w.paddock("undo", "--yes", "-C", "inner").exits(1).says("the folder around it")
	w.paddock("undo", "--yes").ok()
	w.wantOnHost("cat README; git -C ../other log -1 --format=%s", "hello\nlater")
}

func TestExecOfTheAgentSavesACheckpoint(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withRepo().withShellAgent()
	w.up("shell")
	w.write("README", "edited since")
	w.exec("shell", "git checkout -q .").ok()
	w.paddock("down").ok()
	w.paddock("undo", "--yes").ok()
	w.wantOnHost("cat README", "edited since")
}
