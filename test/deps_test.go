package test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
)

const toolbox = "~/.local/share/paddock/toolbox/v1"

// withKnit gives the user an agent that their registry has, and their host lacks.
func (w *world) withKnit() *registry {
	w.write("~/.config/paddock/recipes/knit/recipe.toml", `command = ["knit"]
		[[packages]]
		npm = "@corp/knit"
		version = "1.9.0"
		program = "knit"
		check = ["knit", "--version"]`)
	r := w.withRegistry()
	r.publish("@corp/knit", "1.9.0", "")
	return r
}

func TestAnAgentIsInstalledUpdatedAndRolledBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	r := w.withKnit()
	w.paddock("run", "knit").exits(125).says("@corp/knit 1.9.0 is not installed", "paddock deps install knit")
	w.paddock("agents").ok().shows("not installed: paddock deps install knit", "PLUGIN")
	w.paddock("deps", "install", "knit").ok()
	w.paddock("run").ok().prints("knit 1.9.0")

	r.publish("@corp/knit", "3.0.0", "") // published, but not yet the latest
	r.publish("@corp/knit", "2.0.0-beta.1", "")
	r.publish("@corp/knit", "1.10.0", "")
	w.paddock("deps", "update", "--dry-run").ok().shows("1.9.0", "1.10.0", "update")
	w.paddock("run").ok().prints("knit 1.9.0")
	w.paddock("deps", "update").ok().says("no pin → 1.10.0")
	w.paddock("run").ok().prints("knit 1.10.0")
	var shown []struct {
		Package, Version, From string
		Installed              bool
	}
	w.must(json.Unmarshal([]byte(w.paddock("deps", "show", "knit", "--json").ok().stdout), &shown))
	if got := fmt.Sprint(shown); got != "[{@corp/knit 1.10.0 user true}]" {
		t.Errorf("shown: %s", got)
	}

	r.publish("@corp/knit", "1.9.5", "")
	w.paddock("deps", "update").ok().shows("keep").says("no pin changed")

	asked := r.requests("")
	w.paddock("deps", "reset").ok()
	w.paddock("run").ok().prints("knit 1.9.0")
	w.paddock("deps", "rollback").ok()
	w.paddock("run").ok().prints("knit 1.10.0")
	w.paddock("deps", "rollback").ok()
	w.paddock("run").ok().prints("knit 1.9.0")
	w.paddock("deps", "rollback").exits(1).says("no change")
	if r.requests("") != asked {
		t.Error("going back asked the registry")
	}
	w.paddock("deps", "history").ok().shows("update", "reset", "rolled back")
	w.paddock("run", "--backend", "none").exits(125).says("only in a sandbox")
	w.wantOnHost("ls -A", "")
}

func TestAFailedUpdateChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	r := w.withKnit()
	w.write("~/.config/paddock/recipes/purl/recipe.toml", `packages = [{npm = "purl", version = "1.0.0", check = ["purl"]}]`)
	r.publish("@corp/knit", "2.0.0", "")
	r.publish("purl", "2.0.0", `curl -sf https://other.test || { printf '\033]0;no yarn\a'; exit 1; }`)
	w.paddock("deps", "update", "knit", "purl").exits(1).says("installing purl 2.0.0", "no yarn", "--allow other.test").omits("\033")
	r.publishProgram("purl", "2.0.1", "purl", "exit 3", "")
	w.paddock("deps", "pin", "knit@2.0.0", "purl@2.0.1").exits(1).says("it does not run")
	w.paddock("deps", "show", "knit", "purl").ok().shows("1.9.0", "1.0.0").omits("2.0.")
	w.paddock("deps", "history", "--json").ok().prints("[]")
	w.wantOnHost("ls "+toolbox+"/npm/purl", "lock")
}

func TestAnInstallerSeesNoProjectAndItsWorkNeverRunsOnTheHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	r := w.withKnit()
	w.env["ANTHROPIC_API_KEY"], w.env["CORP_TOKEN"] = realKey, realKey
	w.net.add("other.test", text("REACHED"))
	w.write("~/.config/paddock/paddock.toml", "sandbox.pass_env = ['CORP_*']\nsecrets.CORP_TOKEN.hosts = ['other.test']")
	w.write("paddock.toml", "network.allow = ['other.test']\nenv.FLAVOUR = 'mint'")
	w.write(".npmrc", "registry=https://other.test/")
	w.write("~/victim/file", "kept")
	w.paddock("trust").ok()
	r.publishProgram("@corp/knit", "1.9.0", "knit", `cd "$(dirname "$(readlink -f "$0")")"; cat found report; touch new 2>&1; true`, "set +e; "+searchKey+`
		{ ls -d '`+w.project+`'; curl -s https://other.test; echo "flavour=$FLAVOUR token=$CORP_TOKEN."; } > report 2>&1 || true
		ln -s '`+w.home+`/victim' ~/link; mkdir -p ~/closed/dir; chmod 0 ~/closed`)
	w.paddock("deps", "install", "knit").ok()
	// The mount shows the folder that holds the toolbox, which is concealed there.
	w.paddock("run", "knit", "--mount", "~/.local:rw").ok().shows("No such file", "flavour= token=.", "Read-only").omits("REACHED").omits("environ")
	w.inside("ls -A '"+w.home+"/.local/share/paddock'; command -v knit || true", "--mount", "~/.local:rw").ok().prints("")
	w.wantOnHost("cat ~/victim/file; ls "+toolbox+"/npm/@corp/knit", "kept1.9.0\nlock")
}

func TestAProjectsLockOutranksTheHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	r := w.withKnit()
	w.write("~/bin/knit", "#!/bin/sh\necho knit 2.0.0 of the host")
	w.env["PATH"] = w.home + "/bin:" + w.env["PATH"]
	w.paddock("deps", "install", "knit").ok().says("uses " + w.home + "/bin/knit")
	w.paddock("deps", "update", "knit").ok().shows("2.0.0 (host)", "keep")
	w.paddock("run", "knit").ok().shows("of the host")

	w.write("paddock.lock", "\ufeffversion = 1\r\n\r\n[npm]\r\n'@corp/knit' = '1.9.0'\r\n")
	w.paddock("run").exits(125).says("which paddock.lock pins")
	r.publish("@corp/knit", "1.9.0", "sleep 1")
	var results [2]result
	var wg sync.WaitGroup
	for i := range results {
		wg.Go(func() { results[i] = w.paddock("deps", "install") })
	}
	wg.Wait()
	results[0].ok()
	results[1].ok()
	if n := r.requests(".tgz"); n != 1 {
		t.Errorf("two installs at once fetched the package %d times", n)
	}
	w.paddock("run").ok().prints("knit 1.9.0")
	w.refuses([]string{"echo >> paddock.lock", "rm paddock.lock"})

	r.publish("@corp/knit", "1.9.1", "")
	w.paddock("deps", "pin", "knit@1.9.1").ok()
	if lock := w.read("paddock.lock"); !strings.Contains(lock, "1.9.1") || strings.Contains(lock, "mirror") {
		t.Errorf("the lock holds:\n%s", lock)
	}
	w.paddock("deps", "reset").ok()
	w.paddock("deps", "rollback").ok().says(w.project+"/paddock.lock", "no pin → 1.9.1")
	w.paddock("deps", "pin", "knit@latest").exits(2).says("not an exact version")
	w.write("paddock.lock", "version = 1\nnpm.'@corp/knit' = 'https://other.test/knit.tgz'")
	w.paddock("run", "knit").exits(125).says("paddock.lock", "not an exact version")
	w.inside("true").ok()

	w.dir = w.path("~/bin")
	w.paddock("run", "knit").ok().shows("of the host")
}

func TestRunOffersTheInstall(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	r := w.withKnit()
	r.publish("@corp/knit", "1.9.0", "head -c 3000000 /dev/urandom > big; sleep 60")
	term := w.terminal()
	term.enter("paddock run knit")
	term.await("[y/N]")
	term.enter("y")
	if screen := term.await("installing @corp/knit 1.9.0, 3 MB"); !strings.Contains(screen, "====") {
		t.Errorf("there is no bar in:\n%s", screen)
	}
	term.press("C-c")
	term.await("interrupt")
	w.wantOnHost("ls "+toolbox+"/npm/@corp/knit", "lock")

	r.publishProgram("@corp/knit", "1.9.0", "knit", "echo knitted", "")
	term.enter("clear; paddock run knit; echo status $?")
	term.enter("y")
	term.await("knitted\nstatus 0")
}

func TestAPythonToolIsPinned(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	r := w.withRegistry()
	w.write(".paddock/recipes/spin/recipe.toml", `packages = [{pip = "spin", version = "1.0"}]`)
	w.paddock("trust").ok()
	for _, version := range []string{"1.0", "1.2", "2.0rc1"} {
		r.publishWheel("spin", version)
	}
	w.paddock("deps", "update", "--project", "spin").ok().says("no pin → 1.2")
	w.env["PADDOCK_WITH"] = "spin"
	w.inside("spin; command -v python3").ok().prints("spin 1.2\n/usr/bin/python3")
	w.paddock("run", "spin").exits(125).says("no agent", "--with spin")
}

func TestAnAgentFromTheToolboxRenewsItsLoginInASandbox(t *testing.T) {
	for name, pkg := range map[string]string{"claude": "@anthropic-ai/claude-code", "codex": "@openai/codex"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t).withRepo()
			v := w.withVendor()
			// The real agent is only behind the package's program. Sandboxes see
			// its folder because another program in it is on PATH.
			w.env["PATH"] = w.home + "/bin:" + strings.ReplaceAll(w.env["PATH"], tools+"/agents/bin:", "")
			w.onHost("mkdir ~/bin; ln -s " + tools + "/agents/bin/husky ~/bin")
			program := w.onHost("readlink -f " + tools + "/agents/bin/" + name)
			w.withRegistry().publishProgram(pkg, "9.0.0", name, fmt.Sprintf(`touch '%s/ran-on-host' 2>/dev/null; exec %s "$@"`, w.home, program), "")
			w.paddock("deps", "pin", name+"@9.0.0").ok()

			v.signIn(w, name, "~", -time.Minute)
			w.prompt(name, "marco").exits(125).says("login expired", "paddock login "+name)
			v.signIn(w, name, "~/.local/share/paddock/profiles/default", -time.Minute)
			w.write("search.sh", search(tokenStart, tokenEnd))
			w.prompt(name, "RUN . ./search.sh").ok().shows("DONE")
			w.wantNothingFound()
			v.wantRenewals(t, 1)
			w.wantOnlyAccepted(v.model)
			w.wantOnHost("ls ~/ran-on-host ~/.local/state/paddock/scratch-* 2>/dev/null || true", "")
		})
	}
}
