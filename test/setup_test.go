package test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

func TestInitWritesAStarterThatGrantsNothing(t *testing.T) {
	w := newWorld(t).withRepo()
	w.onHost("mkdir sub; cd sub; paddock init")
	starter := w.read("paddock.toml")
	w.paddock("config", "show").ok().omits("paddock.toml")
	w.paddock("init").ok().says("needs no change")
	if !strings.Contains(starter, "# [sandbox]") || w.read("paddock.toml") != starter {
		t.Errorf("got %s", w.read("paddock.toml"))
	}
	w.paddock("init", "-C", w.home).exits(2).says("--user")
}

func TestInitAddsAndNeedsNoTrust(t *testing.T) {
	w := newWorld(t)
	w.env["FROM_HOST"] = "the host's value"
	w.write("paddock.toml", "\ufeff# ours\r\n[sandbox] # tight\r\nhide = [\r\n  '.env', # keys\r\n]\r\n")
	args := []string{
		"init", "--agent", "codex", "--with", "claude", "--hide", "a,b", "--hide", ".env", "--allow", "a.test", "--deny", "@docs",
		"--env", `GREETING=say "hi"`, "--env", "FROM_HOST", "--pass-env", "CORP_*", "--hosts", "*.corp", "--ca-certs", "corp-*",
		"--ssh", "--git-signing-key", w.path("~/key.pub"), "--memory", "2GiB", "--cpus", "1.5", "--processes", "500",
	}
	w.paddock(args...).ok().says(`sandbox.hide += "a,b"`).omits("trust")
	w.paddock(args...).ok().says("needs no change")
	const want = "\ufeff" + `agent = "codex"
with = ["claude"]

# ours
[sandbox] # tight
hide = [
  '.env', # keys
  "a,b",
]
pass_env = ["CORP_*", "FROM_HOST"]
memory = "2GiB"
cpus = 1.5
processes = 500

[network]
allow = ["a.test"]
deny = ["@docs"]

[env]
GREETING = "say \"hi\""

[ssh]
enabled = true

[git]
enabled = true
signing_key = "~/key.pub"

[ca_certs]
patterns = ["corp-*"]

[hosts]
patterns = ["*.corp"]
`
	for _, bad := range []string{"--memory=lots", "--agent=cluade", "--with=nothing", "--allow=a/b", "--hosts=re:(", "--env=A-B=1", "--github"} {
		w.env["PATH"] = w.path("~/bin") // with no gh
		w.paddock("init", "--hide", "more", bad).exits(2)
	}
	if got := w.read("paddock.toml"); got != strings.ReplaceAll(want, "\n", "\r\n") {
		t.Errorf("got:\n%s", got)
	}
	w.paddock("net", "rules").ok().shows("a.test")
}

func TestInitDoesNotTrustWhatASandboxWrote(t *testing.T) {
	w := newWorld(t)
	w.inside(`echo "network.allow = ['@all']" > planted.toml`).ok()
	w.onHost("mv planted.toml paddock.toml")
	w.paddock("init", "--allow", "a.test").ok().says("not trusted yet", "@all", "paddock trust")
	w.inside("true").exits(125).says("paddock trust")
}

func TestConfigShowAndCheck(t *testing.T) {
	w := newWorld(t)
	w.env["TOKEN"] = realKey
	w.write("~/.config/paddock/paddock.toml", "[secrets.A]\nhosts = ['a.test']\ncommand = ['touch', '"+w.path("ran")+"']")
	w.write("paddock.toml", "\nnetwork.allow = ['b.test']\nenv.NOTE = \"\\u001b[2J\"\nhooks.startup = 'touch ran'")
	w.paddock("config", "show", "--env", "TOKEN").ok().shows(`"b.test"`, "paddock.toml:2", "~/.config/paddock/paddock.toml:2", "--env").
		says("not trusted").omits(realKey).omits("\x1b")
	var settings []map[string]any
	w.must(json.Unmarshal([]byte(w.paddock("config", "show", "--json").ok().stdout), &settings))
	found := false
	for _, s := range settings {
		found = found || s["key"] == "network.allow" && s["value"] == "b.test" && s["origin"] == "project" && s["file"] == w.path("paddock.toml") && s["line"] == 2.0
	}
	w.paddock("config", "check").ok().says("no mistake", "paddock trust")
	if !found || w.exists("ran") {
		t.Errorf("a command ran, or the origin is wrong: %v", settings)
	}
	w.write("paddock.toml", "with = ['nothing']\nprofile = 'wirk'\n[[ports]]\nport = 1\nagents = ['cluade']")
	w.paddock("config", "check").exits(2).says(`paddock.toml:1: with: there is no recipe "nothing"`, `paddock.toml:3: ports: there is no agent "cluade"`, "wirk")
}

func TestVersionNamesTheCommit(t *testing.T) {
	w := newWorld(t)
	w.paddock("--version").ok().prints(w.onHost("paddock version")).shows(runtime.Version())

	// Go records a commit only in a checkout that git can read, and that is no worktree.
	head, err := exec.Command("git", "rev-parse", "HEAD").Output()
	if _, notMain := os.Stat("../.git/HEAD"); err != nil || notMain != nil {
		head = nil
	}
	commit, stamped := strings.TrimSpace(string(head)), w.path("~/stamped")
	build := exec.Command("go", "build", fmt.Sprint("-buildvcs=", commit != ""), "-o", stamped, "../cmd/paddock")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	w.run(build).ok()
	w.run(w.command(stamped, "version")).ok().shows(fmt.Sprintf("%.12s", cmp.Or(commit, "unknown")))
	w.run(w.command(stamped, "version", "--json")).ok().shows(`"commit": "` + commit + `"`)
}
