package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"paddock/internal/recipe"
	"paddock/internal/scripted"
)

func TestRecipesNameTheVersionsThatAreTested(t *testing.T) {
	w := newWorld(t)
	tested := strings.Fields(w.read(tools+"/agents/.pins") + w.read(tools+"/memory/.pins"))
	for _, name := range []string{"claude", "codex", "gemini", "opencode", "copilot", "claude-mem", "bun"} {
		if p := recipe.Builtin()[name].Packages[0]; !slices.Contains(tested, p.NPM+"@"+p.Version) {
			t.Errorf("recipe %s has %s %s, and scripts/need.sh has not", name, p.NPM, p.Version)
		}
	}
}

// noting is a model that answers Claude-Mem's request for a note on a tool's
// output, if that output has the word.
func noting(model http.Handler, word, title string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte("observed_from_primary_session")) && bytes.Contains(body, []byte(word)) {
			// The scripted model drops bare tags from what it echoes, so these are put in afterwards.
			body, _ = json.Marshal(map[string]any{"stream": true, "messages": []any{map[string]any{"role": "user", "content": "NOTE"}}})
			w = replacing{w, "ECHO NOTE", fmt.Sprintf("<observation><type>discovery</type><title>%s</title><concepts><concept>gotcha</concept></concepts></observation>", title)}
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		model.ServeHTTP(w, r)
	})
}

type replacing struct {
	http.ResponseWriter
	old, new string
}

func (r replacing) Write(p []byte) (int, error) {
	_, err := r.ResponseWriter.Write(bytes.ReplaceAll(p, []byte(r.old), []byte(r.new)))
	return len(p), err
}

func TestClaudeMemRemembersPerProject(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withRepo().withAgents()
	model := scripted.NewModel(realKey)
	const title = "The quokka sleeps in the parser"
	w.env["CLAUDE_CODE_OAUTH_TOKEN"], w.env["ANTHROPIC_BASE_URL"] = realKey, "http://"+w.serve(noting(model, "burrow-42", title))
	w.env["PATH"] = tools + "/memory/bin:" + w.env["PATH"]
	with := []string{"--with", "claude-mem"}
	w.prompt("claude", "marco", with...).exits(125).says("paddock deps install claude-mem")
	// As paddock would install it, but with no registry.
	w.onHost(fmt.Sprintf(`dir=%s/npm/claude-mem/%s; mkdir -p $dir/lib/node_modules; cp -a %s/memory/lib/node_modules/claude-mem $dir/lib/node_modules`,
		toolbox, recipe.Builtin()["claude-mem"].Packages[0].Version, tools))
	heard := func(since int, text string) bool {
		return slices.ContainsFunc(model.Requests()[since:], func(r scripted.Request) bool { return strings.Contains(r.Body, text) })
	}

	w.write("wait.sh", `for i in $(seq 100); do grep -qs 'quok[k]a' ~/.claude-mem/*.db* && exit; sleep 0.3; done; tail -n 40 $CLAUDE_MEM_DATA_DIR/logs/*; echo NO NOTE`)
	w.prompt("claude", "RUN echo burrow-$((6*7))\nRUN bash wait.sh", with...).ok().shows("DONE").omits("NO NOTE").omits("refused")

	since := len(model.Requests())
	w.prompt("claude", "RUN ls $CLAUDE_MEM_DATA_DIR", with...).ok().shows("worker.pid").omits(".bak") // of a repeated migration
	if !heard(since, title) || !heard(since, "mcp-search") {
		t.Errorf("the next session heard of the note: %v; of the search tools: %v", heard(since, title), heard(since, "mcp-search"))
	}

	since, w.dir = len(model.Requests()), w.path("~/other/my prøject")
	w.write("~/other/my prøject/file", "")
	w.prompt("claude", "marco", with...).ok().shows("ECHO marco")
	if heard(since, title) || !heard(since, "mcp-search") {
		t.Error("another project heard of the note, or did not have the plugin")
	}
	w.wantOnlyAccepted(model)
	w.wantOnHost("cd '"+w.project+"'; git status --porcelain --ignored; ls -A ~/.claude-mem 2>/dev/null || true", "?? wait.sh")
}
