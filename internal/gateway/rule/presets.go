package rule

import "strings"

// The presets.
const (
	Packages = "@packages" // the registries of the user's tools, and what installs download besides
	Docs     = "@docs"     // reference sites that take no uploads
	GitHub   = "@github"
	All      = "@all" // every public host, on every port
)

// Presets lists them all.
var Presets = []string{Packages, Docs, GitHub, All}

// Registries are not here: the user's tools are asked for theirs.
var members = map[string]string{
	Packages: `nodejs.org static.rust-lang.org binaries.prisma.sh download.cypress.io cdn.cypress.io
		cdn.playwright.dev playwright.download.prss.microsoft.com`,
	Docs: `developer.mozilla.org docs.python.org peps.python.org nodejs.org www.typescriptlang.org react.dev
		pkg.go.dev doc.rust-lang.org docs.rs en.cppreference.com docs.oracle.com docs.ruby-lang.org www.php.net
		man7.org git-scm.com www.sqlite.org kubernetes.io docs.docker.com docs.github.com www.rfc-editor.org`,
	GitHub: `github.com api.github.com codeload.github.com uploads.github.com *.githubusercontent.com
		github.com:22 ssh.github.com:443`,
}

// Members returns the fixed rules that r stands for: r itself, unless it is a
// list.
func (r Rule) Members() []Rule {
	list, ok := members[r.Preset]
	if !ok {
		return []Rule{r}
	}
	var rules []Rule
	for text := range strings.FieldsSeq(list) {
		member, err := Parse(text)
		if err != nil {
			panic(err)
		}
		rules = append(rules, member)
	}
	return rules
}
