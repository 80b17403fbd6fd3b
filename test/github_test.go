package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"strings"
	"testing"
)

const githubToken = "gho_theHostsOwnLogin0123456789"

// withGitHub signs the host's gh in to a stand-in for GitHub, which has the
// repository acme/app. It returns the pull requests that are made there.
func (w *world) withGitHub() <-chan map[string]any {
	w.write("~/.config/gh/hosts.yml", "github.com:\n    oauth_token: "+githubToken+"\n    user: dev\n    git_protocol: https\n")
	w.onHost("git clone -q --bare . ../../github/acme/app.git")
	repos := &cgi.Handler{
		Path: w.onHost("git --exec-path") + "/git-http-backend",
		Env:  []string{"GIT_PROJECT_ROOT=" + w.root + "/github", "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=dev"},
	}
	w.net.add("github.com", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "x-access-token" || password != githubToken {
			rw.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		repos.ServeHTTP(rw, r)
	}))
	made := make(chan map[string]any, 10)
	w.net.add("api.github.com", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		var request struct {
			Query     string
			Variables struct{ Input map[string]any }
		}
		if !strings.HasSuffix(r.Header.Get("Authorization"), " "+githubToken) || json.NewDecoder(r.Body).Decode(&request) != nil {
			http.Error(rw, `{"message": "Bad credentials"}`, http.StatusUnauthorized)
			return
		}
		const repo = `{"id": "R1", "name": "app", "owner": {"login": "acme"}, "defaultBranchRef": {"name": "main"}, "viewerPermission": "WRITE"}`
		data := `{"repository": ` + repo + `}`
		switch {
		case strings.Contains(request.Query, "createPullRequest"):
			made <- request.Variables.Input
			data = `{"createPullRequest": {"pullRequest": {"id": "P1", "url": "https://github.com/acme/app/pull/1"}}}`
		case strings.Contains(request.Query, "pullRequests("):
			data = `{"repository": {"pullRequests": {"nodes": []}}}`
		case strings.Contains(request.Query, "repo_000"):
			data = `{"viewer": {"login": "dev"}, "repo_000": ` + repo + `}`
		}
		rw.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(rw, `{"data": `+data+`}`)
	}))
	return made
}

func TestInitGitHubLetsGitAndGhUseTheHostsLogin(t *testing.T) {
	for _, remote := range []string{"https://github.com/acme/app.git", "git@github.com:acme/app.git"} {
		t.Run(remote, func(t *testing.T) {
			w := newWorld(t).withRepo()
			made := w.withGitHub()
			w.write("~/.config/paddock/paddock.toml", "# mine\n")
			w.onHost("git remote add origin " + remote + "; git fetch -q ../../github/acme/app.git main:refs/remotes/origin/main")
			w.inside("git ls-remote https://github.com/acme/app.git </dev/null", "--allow", "@github").fails()

			w.paddock("init", "--github").ok().omits(githubToken)
			w.paddock("init", "--github").ok().says("needs no change")
			w.paddock("config", "check").ok().omits("trust")
			if got := w.read("~/.config/paddock/paddock.toml"); got != "# mine\n\n[secrets.GH_TOKEN]\ncommand = [\"gh\", \"auth\", \"token\"]\n" {
				t.Errorf("the user's file has:\n%s", got)
			}
			w.inside(`git switch -qc fix; echo fixed > README; git commit -qam Fix; git push -u origin fix
				gh pr create --title Fix --body Because`).ok().shows("https://github.com/acme/app/pull/1")
			w.wantOnHost("git -C ../../github/acme/app.git show fix:README", "fixed")
			if got := <-made; fmt.Sprint(got["title"], got["headRefName"], got["baseRefName"]) != "Fixfixmain" {
				t.Errorf("the pull request is %v", got)
			}
			w.inside(`gh auth token; env; git config -l; echo url=https://github.com | git credential fill; cat '` + w.home + `'/.config/gh/* || true`).
				ok().shows("password=paddock-").omits(githubToken)

			w.dir = w.path("~/other")
			w.write("~/other/keep", "")
			w.inside(`echo "${GH_TOKEN-none}"`).ok().prints("none")
		})
	}
}
