package rule

import (
	"strings"
	"testing"

	"paddock/internal/hint"
)

func TestParseFindsOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		" Example.COM. ":            "example.com",
		"*.example.com:8443":        "*.example.com:8443",
		"bücher.example":            "xn--bcher-kva.example",
		"[2001:DB8::1]:22":          "[2001:db8::1]:22",
		"2001:db8::1":               "2001:db8::1",
		"::ffff:192.0.2.1":          "192.0.2.1",
		"host.docker.internal:3000": "host.paddock.internal:3000",
		"@GitHub":                   "@github",
	} {
		r, err := Parse(text)
		if err != nil || r.String() != want {
			t.Errorf("Parse(%q) = %q, %v; want %q", text, r, err, want)
		}
		if again, _ := Parse(r.String()); again != r {
			t.Errorf("%q does not survive being stored", text)
		}
	}
}

func TestParseRefusesWithAHint(t *testing.T) {
	for _, text := range []string{
		"", "*", "*.", "a.*.com", "*example.com", "a..b", "a b", "a:0", "a:65536", "a:http", "@nope", "*.192.0.2.1",
		"127.1", "0x7f000001", "2130706433", "fe80::1%eth0", "10.0.0.0/8", strings.Repeat("a", 64) + ".com",
	} {
		if r, err := Parse(text); err == nil || hint.Of(err) == "" {
			t.Errorf("Parse(%q) = %q, %v", text, r, err)
		}
	}
	_, err := Parse("https://me:hunter2@example.com/x")
	if err == nil || strings.Contains(err.Error()+hint.Of(err), "hunter2") || !strings.Contains(hint.Of(err), "example.com") {
		t.Errorf("a URL gives %v, %s", err, hint.Of(err))
	}
}

func TestMatching(t *testing.T) {
	for _, c := range []struct {
		rule, host     string
		port           uint16
		allows, denies bool
	}{
		{"example.com", "example.com", 443, true, true},
		{"example.com", "example.com", 22, false, true},
		{"example.com", "www.example.com", 443, false, false},
		{"example.com:22", "example.com", 443, false, false},
		{"example.com:22", "example.com", 22, true, true},
		{"*.example.com", "a.b.example.com", 80, true, true},
		{"*.example.com", "example.com", 80, false, false},
		{"*.example.com", "badexample.com", 80, false, false},
		{"@all", "example.com", 5432, true, true},
	} {
		r, _ := Parse(c.rule)
		if r.Allows(c.host, c.port) != c.allows || r.Denies(c.host, c.port) != c.denies {
			t.Errorf("%+v does not hold", c)
		}
	}
}

func TestEveryPresetHasMembers(t *testing.T) {
	for _, name := range Presets {
		if len(Rule{Preset: name}.Members()) == 0 {
			t.Errorf("%s is empty", name)
		}
	}
}
