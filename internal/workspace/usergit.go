package workspace

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"paddock/internal/host"
)

// A GitConfig is a list of git's settings, in which the last one counts.
type GitConfig []setting

// UserGit returns the user's own settings without their credentials, and apart
// from them all those in force at root. path names a file to read in place of
// the usual ones.
func UserGit(ctx context.Context, u *host.User, root, path string) (own, inForce GitConfig, err error) {
	gitDir := os.DevNull
	if r, ok := findRepo(root); ok {
		gitDir = r.gitDir // it may choose an include
	}
	args := []string{"--git-dir", gitDir, "config", "--list", "--show-scope", "--includes", "-z"}
	if path != "" {
		args = append(args, "--file", path)
	}
	out, err := git(ctx, u, nil, args...)
	for fields := strings.Split(out, "\x00"); len(fields) >= 2; fields = fields[2:] {
		item := parseSetting(fields[1])
		if inForce = append(inForce, item); (fields[0] == "global" || path != "") && travels(item) {
			own = append(own, item)
		}
	}
	return own, inForce, err
}

var signedIn = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\w+)://([^/\s]*)@`) })

// travels excludes what may hold a credential, and what names a file or a
// program that is on the host alone.
func travels(s setting) bool {
	section, _, _ := strings.Cut(s.Key, ".")
	name := s.Key[strings.LastIndex(s.Key, ".")+1:]
	for _, url := range signedIn().FindAllStringSubmatch(s.Key+" "+s.Value, -1) {
		if url[1] != "ssh" || strings.Contains(url[2], ":") {
			return false
		}
	}
	if value := strings.TrimLeft(s.Value, `"'`); strings.HasPrefix(value, "~") || strings.HasPrefix(value, "/") && !strings.HasPrefix(value, "/usr/") && !strings.HasPrefix(value, "/bin/") {
		return false
	}
	return !slices.Contains([]string{"credential", "http", "include", "includeif", "gpg", "sendemail", "imap", "safe", "maintenance"}, section) &&
		!slices.Contains([]string{"hookspath", "askpass", "sshcommand", "fsmonitor", "templatedir", "template", "gpgsign", "signingkey", "excludesfile", "attributesfile"}, name) &&
		!slices.ContainsFunc([]string{"token", "pass", "secret", "key", "oauth"}, func(word string) bool { return strings.Contains(name, word) && section != "alias" }) &&
		name != "pat"
}

// Get returns the value of a key in lower case, or "".
func (c GitConfig) Get(key string) string { return settings{List: c}.get(key) }

// Add appends a setting.
func (c *GitConfig) Add(key, value string) { *c = append(*c, setting{key, value}) }

// String returns the settings as a file has them.
func (c GitConfig) String() string { return renderConfig(c) }
