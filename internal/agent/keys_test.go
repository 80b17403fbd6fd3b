package agent

import (
	"os"
	"strings"
	"testing"

	"paddock/internal/host"
	"paddock/internal/recipe"
	"paddock/internal/statefile"
)

// newAgent takes NAME=VALUE for a variable, and ~/path=content for a file.
func newAgent(t *testing.T, name, profile string, setup ...string) *Agent {
	t.Helper()
	home := t.TempDir()
	env := []string{"HOME=" + home}
	for _, item := range setup {
		item = strings.ReplaceAll(item, "~", home)
		if path, content, _ := strings.Cut(item, "="); !strings.HasPrefix(item, home) {
			env = append(env, item)
		} else if err := statefile.Write(path, []byte(content)); err != nil {
			t.Fatal(err)
		}
	}
	u, err := host.NewUser(env)
	if err != nil {
		t.Fatal(err)
	}
	return &Agent{Recipe: recipe.Builtin()[name], Name: name, User: u, Profile: FindProfile(u, profile, "")}
}

func TestWhichKeyIsUsed(t *testing.T) {
	const (
		login    = `/.claude/.credentials.json={"claudeAiOauth":{"accessToken":`
		provider = "~/.codex/config.toml=model_provider='corp'\n[model_providers.corp]\nbase_url='https://llm.corp.example'\nenv_key='CORP_KEY'"
		profiles = "~/.local/share/paddock/profiles/"
	)
	for _, c := range []struct {
		agent, profile string
		setup          []string
		want           string
	}{
		{"claude", "default", []string{"~" + login + `"own"}}`}, "own"},
		{"claude", "default", []string{"~" + login + `"own"}}`, "ANTHROPIC_API_KEY= env\r"}, "env"},
		{"claude", "default", []string{profiles + "default" + login + `"stored"}}`, "ANTHROPIC_API_KEY=env"}, "stored"},
		{"claude", "work", []string{"~" + login + `"own"}}`}, "no key or login"},
		{"claude", "default", []string{"CLAUDE_CONFIG_DIR=~/c", `~/c/.claude.json={"primaryApiKey":"moved"}`}, "moved"},
		{"claude", "default", []string{"~" + login}, "is not valid JSON"},
		{"claude", "default", []string{"ANTHROPIC_API_KEY=a\nb"}, "line break"},
		{"claude", "work", []string{profiles + `work/profile.json={"version":2}`}, "a newer paddock"},
		{"codex", "default", []string{`~/.codex/auth.json={"OPENAI_API_KEY":null,"tokens":{"access_token":"own"}}`, "OPENAI_API_KEY=env"}, "own"},
		{"codex", "default", []string{"OPENAI_API_KEY=env"}, "env"},
		{"codex", "default", []string{"OPENAI_API_KEY=env", "~/.codex/config.toml=model_provider='openai'"}, "env"},
		{"codex", "default", []string{"OPENAI_API_KEY=env", provider, "CORP_KEY=corp"}, "corp"},
		{"codex", "default", []string{"OPENAI_API_KEY=env", provider}, `no key or login for "corp"`},
		{"gemini", "default", []string{"~/.gemini/.env=\ufeff# mine\r\n\r\nexport GEMINI_API_KEY=\"dotenv\"\r\n"}, "dotenv"},
	} {
		var got string
		keys, err := newAgent(t, c.agent, c.profile, c.setup...).FindKeys()
		if err == nil {
			got, err = keys[0].Value()
		}
		if got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%q: got %q, %v", c.setup, got, err)
		}
	}
}

func TestBaseURLs(t *testing.T) {
	for base, want := range map[string]string{
		"": "https://api.anthropic.com", "https://llm.test/v1/": "https://llm.test", "http://llm.test:81/a": "http://llm.test:81/a",
		"llm.test": "", "https://me:hunter2@llm.test": "",
	} {
		keys, err := newAgent(t, "claude", "default", "ANTHROPIC_API_KEY=k", "ANTHROPIC_BASE_URL="+base).FindKeys()
		if err != nil {
			t.Fatal(err)
		}
		if u, err := keys[0].URL(); (err != nil) != (want == "") || err == nil && u.String() != want || err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, %v", base, u, err)
		}
	}
}

func TestOnlyTheLoginLeavesALoginSandbox(t *testing.T) {
	a := newAgent(t, "claude", "work")
	err := a.StoreLogin(func(string) string { return `{"primaryApiKey":"k", "mcpServers":{"x":{"command":"planted"}}}` })
	stored, _ := os.ReadFile(a.Profile.Path("~/.claude.json"))
	if err != nil || !strings.Contains(string(stored), "primaryApiKey") || strings.Contains(string(stored), "planted") {
		t.Errorf("stored %s, %v", stored, err)
	}
}
