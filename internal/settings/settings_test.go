package settings

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func tree(t *testing.T, text string) Tree {
	t.Helper()
	parsed, err := Parse("x.json", text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestFollowKeepsWhatTheAgentChanged(t *testing.T) {
	inside := tree(t, `{"model":"chosen inside", "theme":"dark", "mcp":{"old":{"a":1}, "own":{"a":2}}, "big":12345678901234567890}`)
	before := tree(t, `{"model":"m", "theme":"dark", "mcp":{"old":{"a":1}}}`)
	Follow(inside, before, tree(t, `{"model":"m", "theme":"light", /* new */ "hooks":[1],} // comment`))
	want := tree(t, `{"model":"chosen inside", "theme":"light", "mcp":{"own":{"a":2}}, "hooks":[1], "big":12345678901234567890}`)
	if !reflect.DeepEqual(inside, want) {
		t.Errorf("got %v", inside)
	}
}

func TestOverlayKeepsRepeatedArguments(t *testing.T) {
	got, over := Tree{}, tree(t, `{"args":["-e","A","-e","B"]}`)
	for range 2 {
		if Overlay(got, over); !reflect.DeepEqual(got, over) {
			t.Errorf("got %v", got)
		}
	}
}

func TestScrubRemovesCredentialsAndNothingElse(t *testing.T) {
	got := tree(t, `{
		"env": {"GITHUB_TOKEN":"S3", "AWS_ACCESS_KEY_ID":"S3", "MAX_THINKING_TOKENS":"9", "REF_TOKEN":"${REF}", "X":"a known-key"},
		"headers": {"Authorization":"Bearer S3", "X-Api-Key":"S3"}, "options": {"apiKey":"S3", "clientSecret":"S3"},
		"args": ["--api-key", "S3", "--token=S3", "postgres://me:S3@db/x", "https://x/?api_key=S3&a=b", "token", "kept"],
		"more": ["X-API-Key: S3", "curl -H 'Authorization: Basic S3' x", "--access-key=S3S3S3S3S3S3"],
		"fine": ["Bash(export API_KEY=*)", "--sort-key=name", "Authorization: Bearer ${REF}"],
		"key":"ctrl+k", "env_key":"NAME", "none":null}`)
	want := tree(t, `{
		"env": {"MAX_THINKING_TOKENS":"9", "REF_TOKEN":"${REF}"}, "headers": {}, "options": {},
		"args": ["--api-key", "", "--token=", "postgres://me@db/x", "https://x/?api_key=&a=b", "token", "kept"],
		"more": ["X-API-Key: ", "curl -H 'Authorization: ' x", "--access-key="],
		"fine": ["Bash(export API_KEY=*)", "--sort-key=name", "Authorization: Bearer ${REF}"],
		"key":"ctrl+k", "env_key":"NAME", "none":null}`)
	if fields := Scrub(got, []string{"known-key"}); !slices.Contains(fields, "env.GITHUB_TOKEN") || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
	if Scrub(want, nil) != nil {
		t.Error("a clean tree counts as scrubbed")
	}
}

func TestAnErrorDoesNotQuoteTheFile(t *testing.T) {
	for _, name := range []string{"a.json", "a.toml", ".env"} {
		if _, err := Parse(name, `key = "hunter2`); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
