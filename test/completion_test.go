package test

import (
	"strings"
	"testing"
)

func TestTabCompletesInRealShells(t *testing.T) {
	const bashrc = "PS1='ready> '; . /usr/share/bash-completion/bash_completion; alias pd=paddock"
	for _, c := range []struct{ shell, data, file, text string }{
		{"bash", "~/data", "~/.bashrc", bashrc},
		{"bash", "~/it's data", "~/.bashrc", bashrc},
		{"zsh", "~/it's data", "~/.zshrc", "PS1='ready> '; alias pd=paddock"},
		{"fish", "~/it's data", "~/.config/fish/config.fish", "function fish_prompt; echo 'ready> '; end; alias pd=paddock"},
	} {
		t.Run(c.shell, func(t *testing.T) {
			w := newWorld(t)
			w.env["SHELL"], w.env["XDG_DATA_HOME"] = "/usr/bin/"+c.shell, w.path(c.data)
			w.write(c.data+"/fish/generated_completions/keep", "") // or fish reads every manual page
			w.write(c.file, c.text)
			w.write("~/.config/paddock/paddock.toml", toucher)
			w.onHost("paddock completion --install --alias pd")
			once := w.read(c.file)
			if w.onHost("paddock completion --install --alias pd"); w.read(c.file) != once || !strings.HasPrefix(once, c.text) {
				t.Errorf("%s has become:\n%s", c.file, w.read(c.file))
			}
			term := w.terminal()
			term.enter(c.shell)
			term.await("ready>")
			// Their ends are typed after the Tab, so that a shell's grey hint does not count.
			for _, line := range [][2]string{
				{"pd run mi", "pd run mine END"},
				{"paddock sh --workspace-mode is", "paddock sh --workspace-mode isolated END"},
				{"paddock config sho", "paddock config show END"},
			} {
				term.tmux("send-keys", "-l", line[0]+"\tEND")
				term.await(line[1])
				term.press("C-u")
			}
		})
	}
}

func TestSuggestions(t *testing.T) {
	w := newWorld(t)
	w.write("~/.local/share/paddock/profiles/work/profile.json", "{}")
	w.write("paddock.toml", toucher+"[agents.extra]\nhosts = ['a.test']")
	suggest := func(line string) result {
		return w.paddock(append([]string{"__completeNoDesc"}, strings.Split(line, " ")...)...).ok()
	}
	term := w.terminal()
	term.enter("paddock __complete run ''; echo status-$?")
	if screen := term.await("status-0"); !strings.Contains(screen, "claude") || strings.Contains(screen, "mine") {
		t.Errorf("with a file that is not trusted:\n%s", screen)
	}
	suggest("run --config paddock.toml ").shows("claude")
	w.paddock("agents").exits(2).says("not trusted")
	w.paddock("trust").ok()

	suggest("run ").shows("mine\n", "claude\n").omits("extra")
	suggest("run mine ").omits("claude")
	suggest("up claude ").shows("mine\n")
	suggest("config reset ").shows("mine\n")
	suggest("exec mine -- ").omits("claude")
	suggest("run --log-level ").shows("debug\n")
	suggest("run -- ").omits("claude")
	suggest("init --with a,").shows("a,extra\n")
	suggest("run --profile ").shows("default\nwork\n")
	suggest("profile show ").shows("work\n")
	suggest("profile edit work ").shows("claude\n")
	suggest("net allow a.test ").shows("@github\n")
	suggest("sh --backend ").shows("bwrap\n")
	suggest("completion ").shows("powershell\n")

	w.paddock("completion", "pwsh", "--alias", "pd").ok().shows("Register-ArgumentCompleter -CommandName 'pd'", "[scriptblock]${__paddockCompleterBlock}")
	w.paddock("completion", "bash", "--alias", "a;b").exits(2)
	w.paddock("completion", "csh").exits(2).says("bash, zsh")
	w.write("~/.config/fish/completions/git.fish", "another's")
	w.paddock("completion", "fish", "--install", "--alias", "git").exits(1).says("another program")
}
