package settings

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

var patterns = sync.OnceValue(func() (p struct{ secretName, camel, reference, inline, header, password *regexp.Regexp }) {
	const words = `api_?key|token|secret|passw(?:or)?d|[_-]pass|[_-]pat|authorization|credentials?|cookie`
	const value = `[^\s&"'${*][^\s&"']`
	p.secretName = regexp.MustCompile(`(?i)(?:[_-]key|` + words + `)(?:[_-](?:id|value|\d+))?$`)
	p.camel = regexp.MustCompile(`([a-z])([A-Z])`)
	p.reference = regexp.MustCompile(`^(?:Bearer )?(?:\$\{?\w+\}?|\{env:\w+\})?$`)
	// Other keys, such as --sort-key=name, count only if the value is long.
	p.inline = regexp.MustCompile(`(?i)((?:api-key|` + words + `)=|bearer )` + value + `*|([_-]key=)` + value + `{11,}`)
	p.header = regexp.MustCompile(`(?i)((?:^|["'])[\w-]*(?:-key|` + words + `): ?)[^\s$"'{][^$"'{]*($|["'])`)
	p.password = regexp.MustCompile(`(://[^\s/:@]*):[^\s/]*@`)
	return p
})

// Scrub removes what looks like a credential: a text under a name such as
// GITHUB_TOKEN, after a flag such as --api-key or in such a header, a password in
// a URL, and any text that holds one of known. It returns the fields that it
// changed, but for those with a known key.
func Scrub(tree Tree, known []string) (fields []string) {
	p := patterns()
	var scrub func(field, name string, value any) any
	scrub = func(field, name string, value any) any {
		switch value := value.(type) {
		case Tree:
			for key, inner := range value {
				if value[key] = scrub(field+"."+key, key, inner); value[key] == nil && inner != nil {
					delete(value, key)
				}
			}
		case []any:
			flag := ""
			for i, item := range value {
				if value[i] = scrub(field, flag, item); value[i] == nil && item != nil {
					value[i] = ""
				}
				if flag, _ = item.(string); !strings.HasPrefix(flag, "-") {
					flag = ""
				}
			}
		case string:
			if slices.ContainsFunc(known, func(key string) bool { return strings.Contains(value, key) }) {
				return nil
			}
			named := p.secretName.MatchString(p.camel.ReplaceAllString(name, "${1}_$2")) && name != "env_key" // that one names a variable
			if named && !p.reference.MatchString(value) {
				fields = append(fields, field[1:])
				return nil
			}
			clean := p.password.ReplaceAllString(p.inline.ReplaceAllString(p.header.ReplaceAllString(value, "$1$2"), "$1$2"), "$1@")
			if clean != value {
				fields = append(fields, field[1:])
			}
			return clean
		}
		return value
	}
	scrub("", "", tree)
	slices.Sort(fields)
	return slices.Compact(fields)
}
