package recipe

import (
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"paddock/internal/hint"
	"paddock/internal/host"
)

// Hooks are scripts that run inside, before the workload.
type Hooks struct {
	Setup       string `toml:"setup"` // once in a home, and again when it changes
	SetupFile   string `toml:"setup_file"`
	Startup     string `toml:"startup"` // at each start
	StartupFile string `toml:"startup_file"`
}

// Files returns the names of those that are files.
func (h Hooks) Files() []string {
	return slices.DeleteFunc([]string{h.SetupFile, h.StartupFile}, func(name string) bool { return name == "" })
}

// Read returns the hooks as texts alone.
func (h Hooks) Read(files map[string][]byte) Hooks {
	text := func(inline, name string) string {
		data, ok := files[name]
		if !ok {
			data = files[path.Clean(name)]
		}
		return strings.ReplaceAll(inline+host.Text(data), "\r\n", "\n")
	}
	return Hooks{Setup: text(h.Setup, h.SetupFile), Startup: text(h.Startup, h.StartupFile)}
}

// Check refuses a hook that is given twice.
func (h Hooks) Check() error {
	if h.Setup != "" && h.SetupFile != "" || h.Startup != "" && h.StartupFile != "" {
		return hint.Wrap(errors.New("a hook is given both as text and as a file"), "keep one of them")
	}
	return nil
}

// A Server is a table [mcp.NAME]: an MCP server, of one of three kinds.
type Server struct {
	Command     []string `toml:"command"`      // runs inside
	URL         string   `toml:"url"`          // is reached through the gateway
	HostCommand []string `toml:"host_command"` // runs on the host

	Env    map[string]string `toml:"env"`    // of a command
	Secret string            `toml:"secret"` // names the secret, or the host's variable, that is added for URL
	Header string            `toml:"header"` // that carries it; by default Authorization, after Bearer
	Agents []string          `toml:"agents"` // all by default
}

// Check returns a server's first fault.
func (s Server) Check() error {
	u, err := url.Parse(s.URL)
	switch kinds := min(len(s.Command), 1) + min(len(s.URL), 1) + min(len(s.HostCommand), 1); {
	case kinds != 1:
		return hint.Wrap(errors.New("a server needs exactly one of command, url and host_command"), `write one like command = ["npx", "some-server"]`)
	case s.URL != "" && (err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" || u.User != nil):
		return hint.Wrap(errors.New("url is not an HTTP URL"), "write it like https://mcp.example.com/mcp, with no password in it")
	case s.URL == "" && s.Secret+s.Header != "", s.URL != "" && len(s.Env) > 0:
		return hint.Wrap(errors.New("secret and header go with url, and env with a command"), "remove the one that does not fit")
	case s.Header != "" && (s.Secret == "" || !httpguts.ValidHeaderFieldName(s.Header)):
		return hint.Wrap(errors.New("header is only the name of the one that carries secret"), `write them like header = "X-Api-Key" and secret = "MY_TOKEN"`)
	}
	return nil
}

// An MCPFormat says how an agent is told of a server: what to set, in which file.
// {name}, {command} and {url} are filled in. So are values that are exactly
// {args}, {argv} (the command and its arguments) or {env}.
type MCPFormat struct {
	Path    string         `toml:"path"`
	Command map[string]any `toml:"command"`
	URL     map[string]any `toml:"url"`
}
