package test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"paddock/internal/scripted"
)

// A vendor stands in for a subscription service. Each refresh token is good
// once, and one that is used again ends the login.
type vendor struct {
	model *scripted.Model

	mu      sync.Mutex // guards the fields below
	issued  int
	access  string
	expires time.Time
	renewed int
	revoked bool
}

// Every token holds this, joined.
const tokenStart, tokenEnd = "SUBSCR", "IPTION"

func (v *vendor) refreshToken() string { return fmt.Sprint("refresh-", tokenStart, tokenEnd, v.issued) }

// issue returns new tokens. The access token is a JWT, as Codex needs.
func (v *vendor) issue(life time.Duration) (access, refresh string) {
	v.issued++
	v.expires = time.Now().Add(life).Truncate(time.Second)
	claims := fmt.Sprintf(`{"exp":%d,"email":"user@example.com","https://api.openai.com/auth":{"chatgpt_account_id":"acct","chatgpt_plan_type":"plus"}}`, v.expires.Unix())
	v.access = "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + fmt.Sprint(".", tokenStart, tokenEnd, v.issued)
	return v.access, v.refreshToken()
}

func (v *vendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/oauth/token"):
		v.grant(w, r)
	case strings.HasSuffix(path, "/oauth/profile"):
		_, _ = io.WriteString(w, `{"account":{"uuid":"u","email":"user@example.com"},"organization":{"uuid":"o","organization_type":"claude_max"}}`)
	case strings.HasSuffix(path, "/accounts/check"):
		_, _ = io.WriteString(w, `{"accounts":[{"id":"acct","workspace_backend_origin":"https://chatgpt.com","account_routing_override":"NO_CONSTRAINT"}]}`)
	case strings.HasSuffix(path, "/deviceauth/usercode"):
		_, _ = io.WriteString(w, `{"device_auth_id":"d","user_code":"CODE-1234","interval":"1"}`)
	case strings.HasSuffix(path, "/deviceauth/token"):
		_, _ = io.WriteString(w, `{"authorization_code":"granted","code_challenge":"c","code_verifier":"v"}`)
	case r.Header.Get("Upgrade") != "":
		w.WriteHeader(http.StatusUpgradeRequired)
	case strings.HasSuffix(path, "/messages") || strings.HasSuffix(path, "/responses"):
		v.model.ServeHTTP(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (v *vendor) grant(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	v.mu.Lock()
	defer v.mu.Unlock()
	if !strings.Contains(string(body), "authorization_code") {
		if v.revoked = v.revoked || !strings.Contains(string(body), v.refreshToken()); v.revoked {
			http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
			return
		}
		v.renewed++
	}
	access, refresh := v.issue(time.Hour)
	_ = json.NewEncoder(w).Encode(map[string]any{
		"access_token": access, "id_token": access, "refresh_token": refresh, "expires_in": 3600, "scope": "user:inference user:profile",
	})
}

func (w *world) withVendor() *vendor {
	v := &vendor{}
	v.model = &scripted.Model{Accept: func(key string) bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		return key == v.access && !v.revoked && time.Now().Before(v.expires)
	}}
	for _, host := range []string{"api.anthropic.com", "platform.claude.com", "chatgpt.com", "auth.openai.com"} {
		w.withAgents().net.add(host, v)
	}
	return v
}

// signIn writes a login as the agent's own program does, under home. It takes
// the place of the last, as though time had passed.
func (v *vendor) signIn(w *world, name, home string, life time.Duration) {
	v.mu.Lock()
	defer v.mu.Unlock()
	access, refresh := v.issue(life)
	if name == "claude" {
		w.write(home+"/.claude/.credentials.json", fmt.Sprintf(
			`{"claudeAiOauth":{"accessToken":%q,"refreshToken":%q,"expiresAt":%d,"scopes":["user:inference","user:profile"],"subscriptionType":"max"}}`,
			access, refresh, v.expires.UnixMilli()))
		return
	}
	w.write(home+"/.codex/auth.json", fmt.Sprintf(
		`{"auth_mode":"chatgpt","tokens":{"id_token":%q,"access_token":%[1]q,"refresh_token":%q,"account_id":"acct"},"last_refresh":%q}`,
		access, refresh, time.Now().UTC().Format(time.RFC3339)))
}

func (v *vendor) wantRenewals(t *testing.T, want int) {
	t.Helper()
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.renewed != want || v.revoked {
		t.Errorf("the login was renewed %d times, not %d; revoked: %v", v.renewed, want, v.revoked)
	}
}

func TestThreeSandboxesOutlastAnAccessToken(t *testing.T) {
	for name, onHost := range map[string]string{"claude": "claude -p", "codex": "codex -c features.enable_request_compression=false exec -"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t).withRepo()
			v := w.withVendor()
			v.signIn(w, name, "~", time.Hour)
			w.write("search.sh", search(tokenStart, tokenEnd))
			var results [3]result
			var wg sync.WaitGroup
			for i := range results {
				wg.Go(func() {
					results[i] = w.prompt(name, fmt.Sprintf("RUN touch waiting%d; until [ -e go ]; do sleep 0.1; done\n"+
						"RUN flock go bash search.sh; echo edited >> README", i))
				})
			}
			w.eventually("three sandboxes", func() bool { return w.exists("waiting0") && w.exists("waiting1") && w.exists("waiting2") })
			v.signIn(w, name, "~", -time.Minute)
			w.write("go", "")
			wg.Wait()
			for _, r := range results {
				r.ok().shows("DONE")
			}
			w.wantOnHost("grep -c edited README", "3")
			w.wantNothingFound()
			w.wantOnlyAccepted(v.model)
			if name == "codex" && v.model.Requests()[0].Header.Get("Chatgpt-Account-Id") != "acct" {
				t.Error("the account was not named")
			}
			w.run(w.command("bash", "-c", "echo marco | "+onHost)).ok().shows("ECHO marco")
			v.wantRenewals(t, 1)
		})
	}
}

func TestASubscriptionReachesThePromptWithNoQuestion(t *testing.T) {
	for name, ready := range map[string]string{"claude": "Claude Code v", "codex": "OpenAI Codex"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t).withRepo()
			w.withVendor().signIn(w, name, "~", time.Hour)
			w.env["OPENAI_API_KEY"] = "must not displace the subscription"
			term := w.terminal()
			term.enter("paddock run " + name)
			term.await(ready)
			term.submit("marco")
			term.await("ECHO marco")
		})
	}
}

func TestAProfilesLoginIsRenewedInTheProfile(t *testing.T) {
	for _, name := range []string{"claude", "codex"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t).withRepo()
			v := w.withVendor()
			v.signIn(w, name, "~/work", -time.Minute)
			w.prompt(name, "marco", "--profile-dir", w.path("~/work")).ok().shows("ECHO marco")
			v.wantRenewals(t, 1)
			w.wantOnHost("ls -A ~ | grep -E 'claude|codex' || true", "")
		})
	}
}

func TestALoginThatCannotBeRenewedStartsNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withRepo()
	v := w.withVendor()
	v.signIn(w, "claude", "~", -time.Minute)
	v.revoked = true
	w.prompt("claude", "marco").exits(125).says("login expired", "paddock login claude")
	if len(v.model.Requests()) > 0 {
		t.Error("the model was asked")
	}
}

func TestLoginSignsInWithTheAgentsOwnProgram(t *testing.T) {
	for _, name := range []string{"claude", "codex"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t).withRepo()
			v := w.withVendor()
			term := w.terminal()
			term.enter("paddock login " + name + " --profile work")
			if name == "claude" {
				term.await("Paste code")
				term.submit("granted#state")
			}
			term.await("where no sandbox can read it")
			w.prompt(name, "marco", "--profile", "work").ok().shows("ECHO marco")
			w.wantOnlyAccepted(v.model)
			w.prompt(name, "marco").exits(125).says("no key or login")
			w.wantOnHost("grep -rl "+tokenStart+tokenEnd+" ~ | grep -vc /profiles/work/ || true", "0")
		})
	}
}

func TestCopilotsTokenOpensOnlyCopilot(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withRepo().withAgents()
	model := scripted.NewModel("gho_" + realKey)
	w.write("~/.copilot/config.json", "// managed\n"+`{"copilotTokens": {"https://github.com:user": "gho_`+realKey+`"}}`)
	w.net.add("api.github.com", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.Header.Get("Authorization"), realKey) {
			http.Error(rw, "no-access", http.StatusUnauthorized)
			return
		}
		rw.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(rw, `{"login":"user","chat_enabled":true,"copilot_plan":"individual","endpoints":{"api":"https://api.githubcopilot.com"}}`)
	}))
	w.net.add("api.githubcopilot.com", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		switch rw.Header().Set("Content-Type", "application/json"); r.URL.Path {
		case "/models":
			_, _ = io.WriteString(rw, `{"data":[{"id":"gpt-4.1","name":"gpt-4.1","model_picker_enabled":true,"policy":{"state":"enabled"},`+
				`"capabilities":{"type":"chat","family":"gpt-4.1","limits":{"max_context_window_tokens":128000,"max_prompt_tokens":64000},`+
				`"supports":{"tool_calls":true,"streaming":true}}}]}`)
		case "/chat/completions":
			model.ServeHTTP(rw, r)
		default:
			http.NotFound(rw, r)
		}
	}))
	w.env["COPILOT_MODEL"] = "gpt-4.1"
	w.write("search.sh", searchKey+`; curl -sH "Authorization: Bearer $COPILOT_GITHUB_TOKEN" https://api.github.com/user/repos`)
	w.prompt("copilot", "RUN bash search.sh").ok().shows("DONE", "no-access")
	w.wantOnlyAccepted(model)
	w.wantNothingFound()
}
