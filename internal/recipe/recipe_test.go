package recipe

import (
	"slices"
	"testing"
)

func TestBuiltinRecipesAreSound(t *testing.T) {
	recipes := Builtin()
	for _, name := range []string{"claude", "codex", "gemini", "opencode", "copilot", "vibe", "antigravity", "hermes"} {
		r := recipes[name]
		if key, err := r.Check(); err != nil || len(r.Command) == 0 || r.Install == "" {
			t.Errorf("%s is incomplete, or %s: %v", name, key, err)
		}
		for _, key := range r.Keys {
			for _, text := range key.From {
				file := ParseSource(text).File
				scrubbed := slices.ContainsFunc(r.Settings, func(s Settings) bool { return s.Path == file })
				if file != "" && !scrubbed && !slices.Contains(r.Credentials, file) {
					t.Errorf("%s takes a key from %s, and does not hide it", name, file)
				}
			}
		}
	}
}
