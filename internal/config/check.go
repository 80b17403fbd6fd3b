package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"paddock/internal/gateway/rule"
	"paddock/internal/hint"
)

// A badValue is a value that its key does not take.
type badValue struct {
	key string
	err error
}

// check returns the first bad value of a layer. It also puts keywords in lower
// case.
func (c *Config) check() *badValue {
	var first *badValue
	note := func(key string, err error) {
		if first == nil && err != nil {
			first = &badValue{key, err}
		}
	}
	note("profile", checkName(c.Profile))
	note("agent", checkName(c.Agent))
	note("sandbox.backend", checkKeyword(&c.Sandbox.Backend, BackendAuto, BackendBwrap, BackendNone))
	note("sandbox.workspace", checkKeyword(&c.Sandbox.Workspace, WorkspaceLive, WorkspaceReadOnly))
	for _, glob := range c.Sandbox.Hide {
		if glob == "" || !doublestar.ValidatePattern(glob) {
			note("sandbox.hide", hint.Wrap(fmt.Errorf("%q is not a glob", glob), `write it like ".env" or "**/*.pem"`))
		}
	}
	_, err := rule.ParseAll(c.Network.Allow)
	note("network.allow", err)
	_, err = rule.ParseAll(c.Network.Deny)
	note("network.deny", err)
	for _, name := range slices.Sorted(maps.Keys(c.Secrets)) {
		note("secrets."+name, c.Secrets[name].check(name))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Agents)) {
		note("agents."+name, checkName(name))
		key, err := c.Agents[name].Check()
		note("agents."+name+"."+key, err)
	}
	return first
}

func (s Secret) check(name string) error {
	hosts, err := rule.ParseAll(s.Hosts)
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(hosts, func(r rule.Rule) bool { return r.Preset != "" || r.Port == 80 }):
		return hint.Wrap(errors.New("a secret goes only to hosts that are named, over HTTPS"), `write them like hosts = ["api.github.com"]`)
	case !isVariable(name):
		return hint.Wrap(fmt.Errorf("%q is not a variable's name", name), "name the secret like GITHUB_TOKEN")
	case s.Env != "" && !isVariable(s.Env):
		// Not quoted, as it may well be the secret itself.
		return hint.Wrap(errors.New("env is not a variable's name"), "name the variable that holds the secret")
	case s.Env != "" && len(s.Command) > 0:
		return hint.Wrap(errors.New("it has both env and command"), "keep one of them")
	}
	return nil
}

// checkName accepts what is safe as a folder's name.
func checkName(name string) error {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	if name == "" || len(name) <= 64 && strings.Contains(alphanumeric, name[:1]) && strings.Trim(name, alphanumeric+"._-") == "" {
		return nil
	}
	return hint.Wrap(fmt.Errorf("%q is not a name", name), "use up to 64 letters, digits, dots, dashes and underscores, with a letter or digit first")
}

func checkKeyword(value *string, known ...string) error {
	word := strings.ToLower(strings.TrimSpace(*value))
	if word != "" && !slices.Contains(known, word) {
		return hint.Wrap(fmt.Errorf("unknown value %q", *value), "use one of: %s", strings.Join(known, ", "))
	}
	*value = word
	return nil
}
