package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/pelletier/go-toml/v2"
)

const schemaFile = "../../docs/paddock.schema.json"

func (f *fixture) readSource(path string) string {
	f.Helper()
	data, err := os.ReadFile(path)
	f.must(err)
	return string(data)
}

// validate holds a text against the committed schema.
func (f *fixture) validate(text string) error {
	f.Helper()
	var schema jsonschema.Schema
	f.must(json.Unmarshal([]byte(f.readSource(schemaFile)), &schema))
	resolved, err := schema.Resolve(nil)
	f.must(err)
	var value map[string]any
	f.must(toml.Unmarshal([]byte(text), &value))
	return resolved.Validate(value)
}

func TestTheCommittedSchemaIsCurrent(t *testing.T) {
	f := newFixture(t)
	want, err := json.MarshalIndent(Schema(), "", "  ")
	if f.must(err); f.readSource(schemaFile) != string(want)+"\n" {
		t.Error("docs/paddock.schema.json is out of date; run: make schema")
	}
}

func TestTheSchemaRefusesWhatPaddockDoes(t *testing.T) {
	f := newFixture(t)
	for _, text := range []string{
		"agnet = 'x'", "version = 2", "sandbox.workspace = 'rw'", "sandbox.hide = '.env'", "sandbox.cpus = 0.01", "sandbox.processes = 1.5",
		"network.host_ports = [0]", "[[ports]]\nhost_port = 1", "[[mounts]]\npath = 'x'\nreadonly = true", "env.A = 1", "agents.x.comand = []",
	} {
		if _, err := parse(FileName, text); err == nil || f.validate(text) == nil {
			t.Errorf("%q: paddock says %v, and the schema %v", text, err, f.validate(text))
		}
	}
}

func TestExamples(t *testing.T) {
	paths, _ := filepath.Glob("../../examples/*.toml")
	if len(paths) == 0 {
		t.Fatal("there are no examples")
	}
	texts := map[string]string{"the starter": regexp.MustCompile(`(?m)^# (\[|\w+ = )`).ReplaceAllString(starter, "$1")}
	for _, path := range paths {
		texts[filepath.Base(path)] = newFixture(t).readSource(path)
	}
	for name, text := range texts {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.must(f.validate(text))
			place := projectFile
			if name == "user.toml" {
				place = ".config/paddock/paddock.toml"
			}
			var lists [2]string
			for i, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
				f.write(place, saved)
				in, err := Inspect(f.Sources)
				f.must(err)
				if bad := in.layers[1].config.checkNames(in.Config.Agents); len(bad) > 0 {
					t.Error(bad[0].key, bad[0].err)
				}
				list, _ := json.Marshal(in.Settings())
				lists[i] = string(list)
			}
			if lists[0] != lists[1] || !strings.Contains(lists[0], `"key":"sandbox.hide"`) {
				t.Errorf("got %s\nand with BOM and CRLF %s", lists[0], lists[1])
			}
		})
	}
}
