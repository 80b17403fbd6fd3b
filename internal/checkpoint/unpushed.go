package checkpoint

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"paddock/internal/tree"
	"paddock/internal/workspace"
)

// addUnpushed makes up for a history that was too large to save whole. What no
// remote has goes into a pack of its own, to be restored beside git's.
func (st Store) addUnpushed(ctx context.Context, now content) error {
	_, common, ok := workspace.GitData(st.Root)
	f := now.Folders[len(now.Folders)-1]
	packs, err := filepath.Rel(f.Path, common+"/objects/pack")
	if !ok || err != nil || !f.lacksPack(packs) {
		return nil
	}
	dir := st.path("unpushed")
	defer os.RemoveAll(dir)
	if err := os.MkdirAll(dir+"/info", 0o700); err != nil {
		return err
	}
	// Git writes a pack among its objects first, which must not be the project's.
	if err := os.WriteFile(dir+"/info/alternates", []byte(common+"/objects\n"), 0o600); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	git := st.git(st.Root, "GIT_OBJECT_DIRECTORY="+dir)
	objects, err := git.Text(ctx, strings.Join(append(now.Refs.Stashes, ""), "\n"), "rev-list", "--objects", "--no-object-names", "--all", "--stdin", "--not", "--remotes")
	if err != nil || objects == "" {
		return err
	}
	sum, err := git.Text(ctx, objects+"\n", "pack-objects", "--quiet", "--window=0", dir+"/pack")
	if err != nil {
		return err
	}
	top, err := tree.Open(dir)
	if err != nil {
		return err
	}
	defer top.Close()
	for _, name := range []string{"pack-" + sum + ".pack", "pack-" + sum + ".idx"} {
		e, err := top.Stat(name)
		if err == nil && e.Size > st.size() {
			err = fmt.Errorf("they take over %d MiB", st.size()>>20)
		}
		if err == nil {
			e, err = st.copyIn(top, name, e)
		}
		if err != nil {
			return err
		}
		f.Files[path.Join(packs, name)] = e
		delete(f.Outside, path.Join(packs, name))
	}
	return nil
}

func (f *folder) lacksPack(packs string) bool {
	for name := range f.Outside {
		if path.Dir(name) == packs {
			return true
		}
	}
	return false
}
