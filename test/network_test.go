package test

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

func port(address string) string { return address[strings.LastIndex(address, ":")+1:] }

func TestOnlyAllowedHostsAreReachedAndEveryAttemptIsLogged(t *testing.T) {
	bothUsers(t, func(t *testing.T, w *world, become func()) {
		w.net.add("site.test", text("served "))
		w.net.add("other.test", text("LEAKED"))
		become()
		const ways = "curl -s https://$H; curl -s http://$H; curl -s --noproxy '*' https://$H; curl -s --noproxy '*' http://$H; true"
		w.inside("set +e; H=site.test; "+ways, "--allow", "site.test").ok().prints("served served served served").omits("refused")
		w.inside("set +e; H=other.test; "+ways, "--allow", "site.test").ok().omits("LEAKED").
			shows("paddock net allow other.test").says("refused", "to allow: paddock net allow other.test\n")
		if asked := strings.Join(w.net.requests(), " "); strings.Contains(asked, "other.test") {
			t.Errorf("the proxy was asked for %s", asked)
		}

		var entries []struct {
			Host, Via string
			Allowed   bool
		}
		w.must(json.Unmarshal([]byte(w.paddock("net", "log", "--json").ok().stdout), &entries))
		var got string
		for _, e := range entries {
			if got += e.Via + " "; e.Allowed != (e.Host == "site.test") {
				t.Errorf("logged %+v", e)
			}
		}
		if got != "proxy proxy direct direct proxy proxy dns dns " {
			t.Errorf("logged: %s", got)
		}
		w.paddock("net", "log", "--refused", "-n", "1").ok().shows("other.test", "no rule allows it").omits("site.test")
	})
}

func TestNodesFetchWorks(t *testing.T) {
	w := newWorld(t).withAgents()
	w.net.add("site.test", text("served"))
	const fetch = `node -e 'fetch("https://site.test").then(r => r.text()).then(console.log)'`
	w.inside(fetch+"; NODE_USE_ENV_PROXY=0 "+fetch, "--allow", "site.test").ok().prints("served\nserved").omits("Warning")
}

func TestNoPacketLeaves(t *testing.T) {
	w := newWorld(t)
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	w.must(err)
	defer udp.Close()
	web := port(w.serve(text("LEAKED")))
	w.inside("echo x > /dev/udp/127.0.0.1/" + port(udp.LocalAddr().String()) + "; tail -n +2 /proc/net/route; tail -n +3 /proc/net/dev | cut -d: -f1").ok().prints("lo")
	w.refuses([]string{"curl -sf http://127.0.0.1:" + web, "curl -sf --noproxy '' http://127.0.0.1:" + web, "getent hosts stolen-data.other.test"})
	w.must(udp.SetDeadline(time.Now().Add(100 * time.Millisecond)))
	if _, _, err := udp.ReadFrom(make([]byte, 10)); err == nil {
		t.Error("a datagram reached the host")
	}
	w.paddock("net", "log").ok().shows("stolen-data.other.test", "127.0.0.1:"+web)
}

func TestTheHostsLoopbackAndAddedHosts(t *testing.T) {
	w := newWorld(t)
	web := port(w.serve(text("served ")))
	both := func(host string) string {
		return "curl -sf http://" + host + ":" + web + "; curl -sf --noproxy '*' http://" + host + ":" + web
	}
	w.inside(both("host.paddock.internal"), "--allow", "@all").fails().says("paddock net allow host.paddock.internal:" + web)
	w.inside(both("host.paddock.internal")+"; "+both("host.docker.internal"), "--allow", "host.paddock.internal:"+web).
		ok().prints("served served served served")
	w.inside(both("db.test"), "--add-host", "db.test=127.0.0.1", "--allow", "*.test:"+web).fails().says("exact rule")
	w.inside(both("db.test"), "--add-host", "DB.test=127.0.0.1", "--allow", "db.test:"+web).ok().prints("served served")
}

func TestRulesApplyAtOnceAndAreRemembered(t *testing.T) {
	w := newWorld(t)
	w.net.add("site.test", text("served"))
	const get = "curl -sf https://site.test; curl -sf --noproxy '*' https://site.test"
	j := w.start()
	j.do(get).fails()
	w.paddock("net", "allow").exits(2).says("site.test")
	w.paddock("net", "allow", "Site.Test").ok()
	j.do(get).ok()
	w.inside(get).ok()
	w.paddock("net", "allow").ok().says("nothing")
	w.paddock("net", "rules").ok().shows("site.test", "paddock net", "@packages", "pkg.go.dev")

	w.paddock("net", "deny", "*.test").ok()
	j.do(get).fails()
	w.paddock("net", "allow", "site.test").ok().says("still refused")
	w.paddock("net", "forget", "*.test").ok()
	j.do(get).ok()
	w.paddock("net", "forget", "*.test").exits(1).says("not remembered")
	w.paddock("net", "allow", "https://site.test/x").exits(2).says("only its host")
	w.wantOnHost("ls -A", "")
}

func TestAllowOffersTheRecentRefusals(t *testing.T) {
	w := newWorld(t)
	w.inside("curl -s https://one.test https://two.test:8443 https://three.test").fails()
	term := w.terminal()
	term.enter("paddock net allow")
	term.await(" 2  two.test:8443")
	term.enter("2, 3")
	term.await("allowed in")
	w.paddock("net", "rules").ok().shows("one.test", "two.test:8443").omits("three.test")
}

func TestPackagesComeFromTheUsersMirror(t *testing.T) {
	w := newWorld(t).withAgents()
	w.write("~/.npmrc", "registry=https://mirror.corp.test/\n//mirror.corp.test/:_authToken=PLANTED\n")
	w.net.add("mirror.corp.test", text(`{"name":"left","dist-tags":{"latest":"4.2.0"},"versions":{"4.2.0":{"name":"left","version":"4.2.0"}}}`))
	w.inside("npm view left version; grep -rs PLANTED /etc ~ || true").ok().prints("4.2.0").omits("refused")
}

func TestASecretIsAddedOutside(t *testing.T) {
	w := newWorld(t)
	w.write("~/bin/vault", "#!/bin/sh\ncat ~/.vault")
	w.write("~/.vault", realKey+"-2\n")
	w.write("~/.config/paddock/paddock.toml", `[secrets.API_TOKEN]
		hosts = ["api.test"]
		[secrets.GIT_TOKEN]
		hosts = ["git.test"]
		command = ["~/bin/vault"]`)
	w.inside("touch ran").exits(125).says("$API_TOKEN is not set")
	w.env["API_TOKEN"] = realKey
	got := make(chan string, 10)
	for _, host := range []string{"api.test", "git.test", "other.test"} {
		w.net.add(host, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			_, password, _ := r.BasicAuth()
			if r.Host == "git.test" && password == "" {
				rw.Header().Set("WWW-Authenticate", "Basic")
				rw.WriteHeader(http.StatusUnauthorized)
				return
			}
			got <- r.Host + " " + r.Header.Get("X-Token") + password
			if r.Host != "git.test" {
				_, _ = io.WriteString(rw, r.Header.Get("X-Token")+"\n")
			}
		}))
	}
	w.write("search.sh", searchKey)
	w.inside(`curl -sH "X-Token: $API_TOKEN" https://api.test https://other.test
		python3 -c 'import os, urllib.request as u; u.urlopen(u.Request("https://api.test", headers={"X-Token": os.environ["API_TOKEN"]}))'
		git ls-remote https://me:$GIT_TOKEN@git.test/repo; bash search.sh; true`, "--allow", "other.test").ok().shows("****").omits(realKey)
	for _, want := range []string{"api.test " + realKey, "other.test paddock-", "api.test " + realKey, "git.test " + realKey + "-2"} {
		if request := <-got; !strings.HasPrefix(request, want) {
			t.Errorf("got %q, want %q", request, want)
		}
	}
	w.wantNothingFound()
	w.wantOnHost("grep -rl "+realKey+" ~/.local ~/.cache || true", "")
	w.inside("touch ran", "--env", "API_TOKEN").exits(125).says("would hand the sandbox a key").omits(realKey)
}

func TestWithNoLogThereIsNoConnection(t *testing.T) {
	w := newWorld(t)
	w.net.add("site.test", text("served"))
	w.onHost(`paddock sh -- true; cd ~/.local/state/paddock/projects/*; ln -s /dev/full net.log`)
	w.inside("curl -s https://site.test", "--allow", "site.test").fails().says("cannot be logged")
}

func TestARuleThatWouldNotHelpIsPointedOut(t *testing.T) {
	w := newWorld(t)
	w.inside("getent hosts db.test").fails().says("NAME:PORT")
	w.paddock("net", "allow", "localhost:3000").ok().says("host.paddock.internal:3000")
}
