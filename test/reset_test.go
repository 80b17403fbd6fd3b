package test

import "testing"

func TestResetGivesOneAgentAFirstStart(t *testing.T) {
	w := newWorld(t)
	w.withModel("claude")
	w.write("~/.claude/CLAUDE.md", "my instructions")
	w.write("~/.config/paddock/paddock.toml", "hooks.setup = 'echo ran >> ~/setups'")
	w.prompt("claude", "RUN mkdir -p ~/.codex ~/.agents; touch ~/.claude/planted ~/.codex/kept ~/.agents/shared ~/notes").ok()

	w.paddock("config", "reset").exits(2).says("--all")
	w.paddock("config", "reset", "cluade", "--yes").exits(2).says("no agent")
	w.paddock("config", "reset", "claude").exits(2).says(".claude.json", "--yes")
	term := w.terminal()
	term.enter("paddock config reset claude; echo status-$?")
	term.await("Delete them?")
	term.enter("n")
	term.await("status-1")
	w.inside("ls ~/.claude/planted ~/.claude/projects; cat ~/setups").ok().omits("ran\nran")

	w.paddock("config", "reset", "claude", "--yes").ok()
	w.inside("ls -d ~/.codex/kept ~/notes; test ! -e ~/.claude -a ! -e ~/.claude.json; cat ~/setups").ok().shows("ran\nran")
	w.prompt("claude", "RUN head -c 15 ~/.claude/CLAUDE.md").ok().prints("DONE my instructions")

	w.paddock("config", "reset", "codex", "--yes").ok()
	w.inside("ls ~/.agents/shared ~/.claude.json; test ! -e ~/.codex").ok()
	w.paddock("config", "reset", "--all", "--yes").ok()
	w.inside("ls ~/notes; test ! -e ~/.claude -a ! -e ~/.agents").ok()
	w.wantOnHost("cat ~/.claude/CLAUDE.md", "my instructions")
}

func TestResetStaysInTheHome(t *testing.T) {
	bothUsers(t, func(t *testing.T, w *world, become func()) {
		w.write("~/outside/opencode/precious", "")
		become()
		w.inside(`cd; rm -rf .config; ln -s '` + w.path("~/outside") + `' .config; ln -s ../../../../../../../outside .codex
			mkdir -p .claude/locked/deep; ln -s '` + w.path("~/outside") + `' .claude/link; chmod 0 .claude/locked .claude`).ok()
		w.paddock("config", "reset", "--all", "--yes").ok()
		w.inside("cd; test ! -L .config -a ! -L .codex -a ! -e .claude").ok()
		if !w.exists("~/outside/opencode/precious") {
			t.Error("a file outside the home is gone")
		}
	})
}

func TestResetWaitsForSandboxesToEnd(t *testing.T) {
	w := newWorld(t)
	sh := w.command(binary, "sh", "--", "sh", "-c", "mkdir ~/.claude; touch started; read -r _ || test -d ~/.claude")
	stdin, err := sh.StdinPipe()
	w.must(err)
	w.must(sh.Start())
	w.eventually("the sandbox", func() bool { return w.exists("started") })
	w.paddock("config", "reset", "claude", "--yes").exits(1).says("running", "paddock down")
	w.must(stdin.Close())
	w.must(sh.Wait())
	w.paddock("config", "reset", "claude", "--yes").ok().says(".claude")
}
