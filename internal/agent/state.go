package agent

import (
	"path"
	"slices"
	"strings"
)

// xdgFolders hold a folder for each program.
var xdgFolders = []string{".config/", ".cache/", ".local/share/", ".local/state/"}

// State returns the names in a project's home under which the agent keeps what
// it has: the folders of the paths in its recipe, and those that bear its name.
// A folder that it only follows is not its own if one of others names it too.
func (a *Agent) State(others []*Agent) []string {
	names := append(a.folders(false), ".paddock/"+a.Name+".json") // the guest's receipt for what it delivered
	for _, name := range a.folders(true) {
		if !slices.ContainsFunc(others, func(b *Agent) bool { return b.Name != a.Name && slices.Contains(b.folders(true), name) }) {
			names = append(names, name)
		}
	}
	if len(a.Command) > 0 {
		for _, dir := range xdgFolders {
			names = append(names, dir+a.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (a *Agent) folders(followed bool) (names []string) {
	paths := slices.Concat(a.History, a.Credentials, []string{a.Instructions, a.MCPFormat.Path})
	for _, s := range a.Settings {
		paths = append(paths, s.Path)
	}
	if followed {
		paths = append(paths, a.Follow...)
	}
	for _, p := range paths {
		p, ok := strings.CutPrefix(p, "~/")
		if p = path.Clean(p); !ok {
			continue
		}
		shared := append(slices.Clone(xdgFolders), ".local/bin/", ".local/", "")
		dir := shared[slices.IndexFunc(shared, func(dir string) bool { return strings.HasPrefix(p+"/", dir) })]
		if own, _, _ := strings.Cut((p + "/")[len(dir):], "/"); own != "" {
			names = append(names, dir+own)
		}
	}
	return names
}
