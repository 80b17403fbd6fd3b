package settings

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

var patterns = sync.OnceValue(func() (p struct{ secretName, camel, reference, inline, password *regexp.Regexp }) {
	const words = `(?:api_?key|[_-]key|token|secret|passw(?:or)?d|[_-]pass|[_-]pat|authorization|credentials?|cookie)`
	p.secretName = regexp.MustCompile(`(?i)` + words + `(?:[_-](?:id|value|\d+))?$`)
	p.camel = regexp.MustCompile(`([a-z])([A-Z])`)
	p.reference = regexp.MustCompile(`^(?:Bearer )?(?:\$\{?\w+\}?|\{env:\w+\})?$`)
	p.inline = regexp.MustCompile(`(?i)(` + words + `=|bearer )[^\s&"'${][^\s&"']*`)
	p.password = regexp.MustCompile(`(://[^\s/:@]*):[^\s/]*@`)
	return p
})

// Scrub removes what looks like a credential: a text under a name such as
// GITHUB_TOKEN or after a flag such as --api-key, a password in a URL, and any
// text that holds one of known. It reports whether it removed anything.
func Scrub(tree Tree, known []string) (removed bool) {
	p := patterns()
	isSecret := func(name, text string) bool {
		named := p.secretName.MatchString(p.camel.ReplaceAllString(name, "${1}_$2")) && name != "env_key" // that one names a variable
		return named && !p.reference.MatchString(text) || slices.ContainsFunc(known, func(key string) bool { return strings.Contains(text, key) })
	}
	var scrub func(name string, value any) any
	scrub = func(name string, value any) any {
		switch value := value.(type) {
		case Tree:
			for key, inner := range value {
				if value[key] = scrub(key, inner); value[key] == nil && inner != nil {
					delete(value, key)
				}
			}
		case []any:
			flag := ""
			for i, item := range value {
				if value[i] = scrub(flag, item); value[i] == nil && item != nil {
					value[i] = ""
				}
				if flag, _ = item.(string); !strings.HasPrefix(flag, "-") {
					flag = ""
				}
			}
		case string:
			if isSecret(name, value) {
				removed = true
				return nil
			}
			clean := p.password.ReplaceAllString(p.inline.ReplaceAllString(value, "$1"), "$1@")
			removed = removed || clean != value
			return clean
		}
		return value
	}
	scrub("", tree)
	return removed
}
