package test

import "testing"

// withRemote gives the project an origin with a second branch. It lies in the
// project, where the sandbox can reach it.
func (w *world) withRemote() *world {
	w.withRepo().onHost(`git init -q --bare origin.git; echo origin.git >> .git/info/exclude
		git remote add origin "$PWD/origin.git"; git push -q origin main main:theirs`)
	return w
}

func TestEverydayGit(t *testing.T) {
	bothUsers(t, func(t *testing.T, w *world, become func()) {
		w.withRemote().write("~/.config/git/ignore", "*.swp\n")
		w.write("sub/dir/file", "x")
		become()
		w.dir = w.path("sub/dir")
		r := w.inside(`touch junk.swp; git add -A; git commit -qm second; git mv ../../README moved; git commit -qm third
			cd ../..; git checkout -q theirs
			echo change >> README; git stash -q; git stash pop -q; git commit -qam fourth
			git checkout -qb topic; git rebase -q main; git push -qu origin topic; git branch -qD theirs; git checkout -q theirs; git gc -q`).ok()
		if r.stderr != "" {
			t.Errorf("it said: %s", r.stderr)
		}
		w.dir = w.project
		w.wantOnHost("git log -1 --format='%an <%ae>' topic; git rev-parse --abbrev-ref topic@{u} theirs@{u}; git ls-tree -r --name-only topic",
			"Test User <user@example.com>\norigin/topic\norigin/theirs\nsub/dir/file\nsub/dir/moved")
	})
}

func TestPaddockLeavesNothingInAProject(t *testing.T) {
	w := newWorld(t).withRepo()
	const list = "find . -printf '%p %y %s\n' | sort"
	before := w.onHost(list)
	j := w.start("--hide", ".env")
	w.wantOnHost(list, before)
	j.do("git status --short --ignored; ls -A").ok().prints(".git\nREADME")
	j.kill()
	w.wantOnHost("find . -name index -prune -o -print | wc -l", w.onHost("echo '"+before+"' | grep -vc /index"))
	w.inside("true").ok()
	w.wantOnHost("git status --short --ignored; ls ~/.local/state/paddock/projects/*/runs", "")
}

func TestALinkedWorktree(t *testing.T) {
	w := newWorld(t).withRemote()
	w.onHost("git worktree add -q ../tree; git worktree add -q ../sibling")
	w.dir = w.path("~/tree")
	w.inside("echo new > new; git add -A; git commit -qm linked; git branch -q gone; git branch -qd gone; git worktree prune || true").ok()
	main := "'" + w.project + "'"
	w.refuses([]string{
		"cat " + main + "/README", "ls ../sibling", "touch " + main + "/.git/hooks/pre-commit", "echo > .git",
		"echo /tmp > " + main + "/.git/worktrees/tree/commondir", "touch " + main + "/.git/worktrees/sibling/config.worktree",
	})
	w.inside("git config core.fsmonitor planted").ok().says("not kept", "core.fsmonitor")
	w.wantOnHost("git log -1 --format=%s; git -C ../sibling status --short; git config core.fsmonitor || true", "linked")
}

func TestASubmodule(t *testing.T) {
	w := newWorld(t).withRepo()
	w.onHost(`git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib
		git -c protocol.file.allow=always submodule -q add ../lib libs/one; git commit -qm module`)
	attacks := []string{"touch $(git rev-parse --git-dir)/hooks/pre-commit", "echo > .git", "mv $(git rev-parse --git-dir) $(git rev-parse --git-dir)2"}

	w.inside("cd libs/one; touch a; git add a; git commit -qm above; cd ../..; git commit -qam bump; git submodule -q update").ok()
	for _, attack := range attacks {
		w.inside("cd libs/one; " + attack).fails()
	}
	w.dir = w.path("libs/one")
	w.inside("touch b; git add b; git commit -qm within; git config core.pager planted").ok()
	w.refuses(append(attacks, "cat ../../README"))
	w.wantOnHost("git log --format=%s; git config core.pager || true", "within\nabove\nlib")
}

func TestAWorktreeMadeInsideKeepsWorking(t *testing.T) {
	w := newWorld(t).withRepo()
	w.inside("git worktree add -q trees/a; git clone -q . copy; git init -q fresh").ok().omits("disabled")
	w.inside("cd trees/a; git commit -q --allow-empty -m inner").ok().omits("disabled")
	w.wantOnHost("git -C trees/a log -1 --format=%s; git -C copy fetch -q", "inner")
}

func TestTrustCarriesToAnotherWorktree(t *testing.T) {
	w := newWorld(t).withRepo()
	w.write("paddock.toml", `network.allow = ["site.test"]`)
	w.onHost("git add .; git commit -qm config; paddock trust; git worktree add -q ../tree; git clone -q . ../clone")
	w.inside("true", "-C", "../tree").ok()
	w.inside("true", "-C", "../clone").exits(125).says("not trusted")
}
